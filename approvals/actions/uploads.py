"""Takes the user's files into a workspace, at its start or between runs.

An archive is read twice, so that a refused upload stores nothing.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import IO

from approvals.actions import confidential, scrubbing, sessions, usage, workspaces
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Refusal, TooLarge
from approvals.files import archives, trees
from approvals.files.archives import Upload
from approvals.files.store import CHUNK_BYTES, ArrivingFiles, TeamFiles
from approvals.models import EventKind, ProfileVersion, Session, Snapshot
from approvals.queries import datasets, history, owners
from approvals.queries.masks import policy_in_force
from sandbox import notices
from sandbox.manifest import Manifest
from sandbox.profiles import Limits
from sandbox.transfer import past_limits


@dataclass(frozen=True)
class Taken:
    files: Manifest
    # The ids of the session's workspace before and after.
    previous: int
    version: int


class _OnlyHashed(TeamFiles):
    def save(self, chunks: Iterable[bytes]) -> str:
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
        return digest.hexdigest()


def take(
    session: Session, stream: IO[bytes], *, is_first: bool, refused_since: int | None = None
) -> Taken:
    """`refused_since` is the last version that the user's folder took, if it refused the next."""
    sessions.ensure_open(session)
    limits, previous = _limits_of(session), session.workspace_id
    with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as archive:
        shutil.copyfileobj(stream, archive, CHUNK_BYTES)
        archive.seek(0)
        upload = archives.store(archive, _OnlyHashed(session.team_id), limits)
        datasets.ensure_no_collision(session, upload.manifest)
        if is_first and not _needs_inputs(session, upload.manifest):
            return Taken(upload.manifest, previous, session.workspace_id)
        if not is_first:
            workspaces.ensure_may_change(session)
            _laid_over(session, upload)
        usage.ensure_room_for_files(session.token_id, _sizes(upload.manifest))
        archive.seek(0)
        files = ArrivingFiles(session.team_id)
        try:
            archives.store(archive, files, limits)
            if is_first:
                set_inputs(session, upload.manifest)
            else:
                update(session, upload, refused_since)
        except (Refusal, OSError):
            # No row holds them, so no erasure would ever find them.
            scrubbing.settle(files, unrecorded=files.hashes)
            raise
        scrubbing.settle(files)
    return Taken(upload.manifest, previous, session.workspace_id)


def set_inputs(session: Session, manifest: Manifest) -> None:
    """The manifest's files must be in the team's store already."""
    datasets.ensure_no_collision(session, manifest)
    tree = trees.tree_of(owners.of_upload(session, manifest))
    outlines = _outlines(session, manifest)
    with writing():
        if not _needs_inputs(session, manifest):
            return
        _hold(session, manifest, outlines)
        session.inputs = session.workspace = snapshot = Snapshot.of(tree, session.id, is_kept=True)
        session.save(update_fields=["inputs", "workspace"])
        usage.charge_rows(session, tree.stored_bytes)
        record(
            Entry(
                kind=EventKind.SESSION_INPUTS_STORED,
                by=session.token,
                team=session.team_id,
                session=session.id,
                content={"manifest": snapshot.sha256},
            )
        )


def update(session: Session, upload: Upload, refused_since: int | None = None) -> None:
    """The upload's files must be in the team's store already."""
    manifest = _laid_over(session, upload)
    if manifest != session.manifest_at(session.workspace):
        tree = session.workspace.tree_for(manifest)
        refused = history.reversed_since(session, refused_since, manifest) if refused_since else []
        outlines = _outlines(session, upload.manifest)
        with writing():
            workspaces.move_on(session, tree, refused=refused)
            _hold(session, upload.manifest, outlines)


def _needs_inputs(session: Session, manifest: Manifest) -> bool:
    """False if it has these already. Raises if it may not take them."""
    session.refresh_from_db()
    if session.inputs and not manifest.changes_since(session.inputs.manifest):
        return False
    sessions.ensure_open(session)
    if session.has_begun:
        raise Conflict("The first inputs come before any request. Send later ones with PATCH.")
    return True


def _laid_over(session: Session, upload: Upload) -> Manifest:
    """What was sent replaces whatever is in its way, be that a file or a whole folder."""
    sent, limits = owners.of_upload(session, upload.manifest), _limits_of(session)
    deleted = dict.fromkeys(path for path in upload.deleted if not sent.get(path))
    manifest = session.manifest_at(session.workspace).with_changes(sent.entries)
    manifest = manifest.with_entries(deleted)
    if refusal := past_limits(manifest, limits):
        raise TooLarge(notices.refused(refusal, limits))
    return manifest


def _outlines(session: Session, upload: Manifest) -> dict[str, str]:
    return confidential.outlines_of(session, policy_in_force(session.team_id), upload.files)


def _hold(session: Session, manifest: Manifest, outlines: Mapping[str, str]) -> None:
    usage.ensure_room_for_files(session.token_id, _sizes(manifest))
    confidential.mark(session, outlines)
    hold = sessions.withhold_files if session.is_confidential else sessions.hold_files
    hold(session, _sizes(manifest))


def _limits_of(session: Session) -> Limits:
    return ProfileVersion.current(session.profile_name).profile.limits


def _sizes(manifest: Manifest) -> dict[str, int]:
    return {entry.sha256: entry.size for entry in manifest.files}
