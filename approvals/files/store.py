"""Files, stored by content.

A small file is stored whole, under its hash. A large one is cut into chunks, each stored as a
small file is, and a list of them. The list's name has a suffix, so no content can pass for one.
"""

import hashlib
import io
import os
import re
import secrets
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import IO, Protocol, cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import storages

from approvals.files.chunks import Chunk, Damaged, Joined, cut, packed, unpacked

# What a stream is read in.
CHUNK_BYTES = 256 * 1024
LIST_SUFFIX = ".chunks"
LISTS_REMEMBERED = 1024
_ID_FILE = "store-id"
_NOTE = re.compile(r"arriving-(\w+)-[0-9a-f]{16}")

# Of the teams' latest large files, so that holding one asks no bucket under the write lock.
_lists: dict[str, bytes] = {}
_lists_lock = threading.Lock()


class Batch(Protocol):
    def put(self, name: str, content: bytes) -> None:
        """What is stored already counts as saved now."""


class Storage(Protocol):
    """A `Folder` or a `Bucket`."""

    # How many chunks are worth fetching before they are needed.
    read_ahead: int

    def open(self, name: str) -> IO[bytes]: ...

    def read(self, name: str) -> bytes: ...

    def save(self, name: str, content: "File[bytes]") -> str: ...

    def batch(self) -> AbstractContextManager[Batch]: ...

    def get_modified_time(self, name: str) -> datetime: ...

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        """Its folders, and its files."""

    def delete(self, name: str) -> None: ...

    def delete_unless_saved_after(self, name: str, moment: datetime) -> datetime | None: ...


def store_id() -> str:
    """Processes that read the same id have the same files."""
    try:
        return _storage().read(_ID_FILE).decode()
    except FileNotFoundError:
        with _partial_file() as partial:
            partial.write(secrets.token_hex(8).encode())
            _storage().save(_ID_FILE, File(partial))
        return store_id()


class Files:
    """Those of one place, which is a team's id or `SharedFiles.PLACE`."""

    # The largest file that is stored whole, and the largest chunk.
    WHOLE_BYTES = 1024 * 1024

    def __init__(self, place: int | str) -> None:
        self.place = place
        self._batch: Batch | None = None

    def open(self, sha256: str) -> IO[bytes]:
        try:
            return self.open_whole(sha256)
        except FileNotFoundError:
            chunks = unpacked(self.read_list(sha256))
        return io.BufferedReader(Joined(chunks, self.read_chunk, _storage().read_ahead))

    def open_whole(self, sha256: str) -> IO[bytes]:
        return _storage().open(self._name(sha256))

    def read_chunk(self, sha256: str) -> bytes:
        return _storage().read(self._name(sha256))

    def read_list(self, sha256: str) -> bytes:
        return _storage().read(self._name(sha256) + LIST_SUFFIX)

    def chunk_hashes(self, sha256: str) -> list[str]:
        """Empty for a file that is whole or absent, or whose list is damaged."""
        try:
            return [chunk.sha256 for chunk in unpacked(self.read_list(sha256))]
        except (FileNotFoundError, Damaged):
            return []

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

    def is_intact(self, sha256: str) -> bool:
        digest = hashlib.sha256()
        try:
            for chunk in self.chunks(sha256):
                digest.update(chunk)
        except (FileNotFoundError, Damaged):
            return False
        return digest.hexdigest() == sha256

    @contextmanager
    def together(self) -> Iterator[Batch]:
        """What is saved inside shares its flushes. It is durable, and readable, only at the end."""
        if self._batch:
            yield self._batch
            return
        try:
            with _storage().batch() as self._batch:
                yield self._batch
        finally:
            self._batch = None

    def save(self, chunks: Iterable[bytes]) -> str:
        """The bytes are stored before any row can refer to them."""
        parts = cut(chunks, self.WHOLE_BYTES)
        first, second = next(parts), next(parts, None)
        if second is None:
            return self._save_chunk(first).sha256
        digest, listed = hashlib.sha256(first), []
        # One chunk is stored while the next is cut.
        with self.together(), ThreadPoolExecutor(1) as thread:
            saving = thread.submit(self._save_chunk, first)
            for part in chain([second], parts):
                digest.update(part)
                listed.append(saving.result())
                saving = thread.submit(self._save_chunk, part)
            self.save_list(digest.hexdigest(), packed([*listed, saving.result()]))
        return digest.hexdigest()

    def save_list(self, sha256: str, stored: bytes) -> None:
        self._put(sha256, stored, LIST_SUFFIX)

    def save_whole(self, content: IO[bytes]) -> str:
        """Whatever its size. For output and for a restore, where nothing would name its chunks."""
        if len(part := content.read(SharedFiles.WHOLE_BYTES + 1)) <= SharedFiles.WHOLE_BYTES:
            return self._save_chunk(part).sha256
        digest = hashlib.sha256()
        with _partial_file() as partial:
            while part:
                digest.update(part)
                partial.write(part)
                part = content.read(CHUNK_BYTES)
            _storage().save(self._name(digest.hexdigest()), File(partial))
        return digest.hexdigest()

    def saved_at(self, sha256: str) -> datetime | None:
        for name in self._names(sha256):
            with suppress(FileNotFoundError):
                return _storage().get_modified_time(name)
        return None

    def delete(self, sha256: str) -> None:
        """A large file's chunks stay, since other files may need them."""
        for name in self._names(sha256):
            _storage().delete(name)

    def delete_unless_saved_after(self, sha256: str, moment: datetime) -> datetime | None:
        """Gives when it was saved, if it stays."""
        times = [_storage().delete_unless_saved_after(name, moment) for name in self._names(sha256)]
        return max(filter(None, times), default=None)

    def _save_chunk(self, content: bytes) -> Chunk:
        sha256 = hashlib.sha256(content).hexdigest()
        self._put(sha256, content)
        return Chunk(sha256, len(content))

    def _put(self, sha256: str, content: bytes, suffix: str = "") -> None:
        with self.together() as batch:
            batch.put(self._name(sha256) + suffix, content)

    def _name(self, sha256: str) -> str:
        return f"{self.place}/{sha256[:2]}/{sha256}"

    def _names(self, sha256: str) -> tuple[str, str]:
        return self._name(sha256), self._name(sha256) + LIST_SUFFIX


class TeamFiles(Files):
    def __init__(self, team_id: int) -> None:
        super().__init__(team_id)
        self.team_id = team_id

    def save_list(self, sha256: str, stored: bytes) -> None:
        super().save_list(sha256, stored)
        with _lists_lock:
            _lists.pop(self._name(sha256), None)
            _lists[self._name(sha256)] = stored
            if len(_lists) > LISTS_REMEMBERED:
                del _lists[next(iter(_lists))]

    def list_just_saved(self, sha256: str) -> bytes | None:
        return _lists.get(self._name(sha256))


class _Noted(Files):
    """Notes each file and chunk before it is stored. A note that stays names what no row may hold.

    Listing the store would find them too, but would delete evidence beside an outdated database.
    """

    def __init__(self, place: int | str) -> None:
        super().__init__(place)
        self.hashes: set[str] = set()
        self._note = Path(settings.MEDIA_ROOT, f"arriving-{place}-{secrets.token_hex(8)}")

    def expect(self, *hashes: str) -> None:
        if not self.hashes:
            self._note.parent.mkdir(parents=True, exist_ok=True)
        with self._note.open("ab") as note:
            note.write("".join(f"{sha256}\n" for sha256 in hashes).encode())
        self.hashes.update(hashes)

    def drop_note(self) -> None:
        self._note.unlink(missing_ok=True)

    def _put(self, sha256: str, content: bytes, suffix: str = "") -> None:
        self.expect(sha256)
        super()._put(sha256, content, suffix)


class ArrivingFiles(TeamFiles, _Noted):
    """A team's, on their way to a session."""


class SharedFiles(_Noted):
    """Those of no team. They are larger, so their chunks are too. One caller at a time writes."""

    PLACE = "shared"
    WHOLE_BYTES = 8 * 1024 * 1024

    def __init__(self) -> None:
        super().__init__(self.PLACE)

    @classmethod
    def has_notes(cls) -> bool:
        return any(place == cls.PLACE for place, _ in _notes())

    def sweep(self, held: Iterable[str]) -> None:
        """Deletes what the notes name, unless one of these files needs it."""
        notes = [note for place, note in _notes() if place == self.PLACE]
        unneeded = {sha256 for note in notes for sha256 in hashes_in(note)}
        chunks = {chunk for sha256 in unneeded for chunk in self.chunk_hashes(sha256)}
        for sha256 in held if unneeded else ():
            for needed in (sha256, *self.chunk_hashes(sha256)):
                chunks.discard(needed)
                unneeded.discard(needed)
        # Lists go last, so that a sweep which is cut off finds the chunks again.
        for sha256 in (*chunks, *(unneeded - chunks)):
            self.delete(sha256)
        for note in notes:
            note.unlink(missing_ok=True)


def notes_of_arrivals() -> Iterator[tuple[int, Path]]:
    """Each with its team's id."""
    return ((int(place), note) for place, note in _notes() if place.isdecimal())


def hashes_in(note: Path) -> list[str]:
    return re.findall("[0-9a-f]{64}", note.read_text())


def _notes() -> Iterator[tuple[str, Path]]:
    for path in Path(settings.MEDIA_ROOT).glob("arriving-*"):
        if name := _NOTE.fullmatch(path.name):
            yield name[1], path


def _storage() -> Storage:
    return cast(Storage, storages["default"])


@contextmanager
def _partial_file() -> Iterator[IO[bytes]]:
    Path(settings.MEDIA_ROOT).mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=settings.MEDIA_ROOT, prefix="partial-") as partial:
        yield partial
