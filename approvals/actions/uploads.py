"""Takes a session's inputs. They are read twice, so that a refused upload stores nothing."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable
from typing import IO

from approvals import archives
from approvals.actions import scrubbing, sessions
from approvals.errors import Refusal
from approvals.models import ProfileVersion, Session
from approvals.store import CHUNK_BYTES, TeamFiles
from sandbox.manifest import Manifest


class _OnlyHashed(TeamFiles):
    def save(self, chunks: Iterable[bytes]) -> str:
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
        return digest.hexdigest()


def take_inputs(session: Session, stream: IO[bytes]) -> Manifest:
    sessions.ensure_open(session)
    limits = ProfileVersion.current(session.profile_name).profile.limits
    with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as archive:
        shutil.copyfileobj(stream, archive, CHUNK_BYTES)
        archive.seek(0)
        manifest = archives.store(archive, _OnlyHashed(session.team_id), limits)
        if sessions.needs_inputs(session, manifest):
            archive.seek(0)
            try:
                archives.store(archive, TeamFiles(session.team_id), limits)
                sessions.set_inputs(session, manifest)
            except (Refusal, OSError):
                # No row holds them, so no erasure would ever find them.
                scrubbing.release(session.team_id, (entry.sha256 for entry in manifest.files))
                raise
    return manifest
