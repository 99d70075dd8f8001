"""A team's files, stored by content."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from django.conf import settings
from filelock import FileLock

CHUNK_BYTES = 256 * 1024


def deletion_lock() -> FileLock:
    """Verify holds it, so that no file goes while an older snapshot of the rows still names it."""
    return FileLock(Path(settings.MEDIA_ROOT).with_suffix(".lock"))


class TeamFiles:
    def __init__(self, team_id: int) -> None:
        self._folder = Path(settings.MEDIA_ROOT) / str(team_id)

    def open(self, sha256: str) -> IO[bytes]:
        return self._path(sha256).open("rb")

    def chunks(self, sha256: str) -> Iterator[bytes]:
        with self.open(sha256) as stored:
            while chunk := stored.read(CHUNK_BYTES):
                yield chunk

    def ends(self, sha256: str, size: int) -> tuple[bytes, int, bytes]:
        """Up to `size` bytes from each end, and how many lie between."""
        with self.open(sha256) as stored:
            head = stored.read(size)
            between = max(0, stored.seek(0, os.SEEK_END) - 2 * size)
            stored.seek(len(head) + between)
            return head, between, stored.read()

    def read(self, sha256: str) -> bytes:
        return self._path(sha256).read_bytes()

    def save(self, chunks: Iterable[bytes]) -> str:
        """The bytes are on disk before any row can refer to them."""
        self._folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with tempfile.NamedTemporaryFile(dir=self._folder, prefix="partial-") as partial:
            for chunk in chunks:
                digest.update(chunk)
                partial.write(chunk)
            path = self._path(digest.hexdigest())
            try:
                # Tells an erasure that someone is about to hold this file again.
                os.utime(path)
            except FileNotFoundError:
                partial.flush()
                os.fsync(partial.fileno())
                path.parent.mkdir(exist_ok=True)
                with suppress(FileExistsError):
                    path.hardlink_to(partial.name)
        return digest.hexdigest()

    def saved_at(self, sha256: str) -> datetime | None:
        try:
            return datetime.fromtimestamp(self._path(sha256).stat().st_mtime, UTC)
        except FileNotFoundError:
            return None

    def delete(self, sha256: str) -> None:
        self._path(sha256).unlink(missing_ok=True)

    def is_intact(self, sha256: str) -> bool:
        try:
            with self._path(sha256).open("rb") as stored:
                return hashlib.file_digest(stored, "sha256").hexdigest() == sha256
        except FileNotFoundError:
            return False

    def _path(self, sha256: str) -> Path:
        return self._folder / sha256[:2] / sha256
