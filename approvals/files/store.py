"""A team's files, stored by content."""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

CHUNK_BYTES = 256 * 1024
_ID_FILE = "store-id"
_NOTE = re.compile(r"arriving-(\d+)-[0-9a-f]{16}")


def store_id() -> str:
    """Processes that read the same id have the same files."""
    try:
        with default_storage.open(_ID_FILE) as stored:
            return str(stored.read().decode())
    except FileNotFoundError:
        with _partial_file() as partial:
            partial.write(secrets.token_hex(8).encode())
            default_storage.save(_ID_FILE, File(partial))
        return store_id()


class TeamFiles:
    def __init__(self, team_id: int) -> None:
        self.team_id = team_id

    def open(self, sha256: str) -> IO[bytes]:
        return default_storage.open(self._name(sha256))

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
        with self.open(sha256) as stored:
            return stored.read()

    def save(self, chunks: Iterable[bytes]) -> str:
        """The bytes are stored before any row can refer to them."""
        digest = hashlib.sha256()
        with _partial_file() as partial:
            for chunk in chunks:
                digest.update(chunk)
                partial.write(chunk)
            self._store(digest.hexdigest(), partial)
        return digest.hexdigest()

    def saved_at(self, sha256: str) -> datetime | None:
        try:
            return default_storage.get_modified_time(self._name(sha256))
        except FileNotFoundError:
            return None

    def delete(self, sha256: str) -> None:
        default_storage.delete(self._name(sha256))

    def is_intact(self, sha256: str) -> bool:
        digest = hashlib.sha256()
        try:
            for chunk in self.chunks(sha256):
                digest.update(chunk)
        except FileNotFoundError:
            return False
        return digest.hexdigest() == sha256

    def _store(self, sha256: str, content: IO[bytes]) -> None:
        default_storage.save(self._name(sha256), File(content))

    def _name(self, sha256: str) -> str:
        return f"{self.team_id}/{sha256[:2]}/{sha256}"


class ArrivingFiles(TeamFiles):
    """Notes each file before it is stored. A note that stays names what no row may hold.

    Listing the store would find them too, but would delete evidence beside an outdated database.
    """

    def __init__(self, team_id: int) -> None:
        super().__init__(team_id)
        self.hashes: set[str] = set()
        self._note = Path(settings.MEDIA_ROOT) / f"arriving-{team_id}-{secrets.token_hex(8)}"

    def expect(self, sha256: str) -> None:
        self._note.parent.mkdir(parents=True, exist_ok=True)
        with self._note.open("a") as note:
            print(sha256, file=note)
        self.hashes.add(sha256)

    def drop_note(self) -> None:
        self._note.unlink(missing_ok=True)

    def _store(self, sha256: str, content: IO[bytes]) -> None:
        self.expect(sha256)
        super()._store(sha256, content)


def notes_of_arrivals() -> Iterator[tuple[int, Path]]:
    """Each with its team's id. It lists one hash on a line."""
    for path in Path(settings.MEDIA_ROOT).glob("arriving-*"):
        if name := _NOTE.fullmatch(path.name):
            yield int(name[1]), path


@contextmanager
def _partial_file() -> Iterator[IO[bytes]]:
    Path(settings.MEDIA_ROOT).mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=settings.MEDIA_ROOT, prefix="partial-") as partial:
        yield partial
