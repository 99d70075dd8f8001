"""The store on a disk. A file's bytes are flushed before it has a name: it is whole or absent."""

import ctypes
import fcntl
import os
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage

# Past this many, one flush of the whole file system is quicker than one for each.
FLUSHED_SINGLY = 16
WAITING_FILES = 4096
WAITING_BYTES = 256 * 1024 * 1024
_WRITTEN_EARLY_BYTES = 128 * 1024
# Only Linux has it.
_syncfs = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)


class Folder(FileSystemStorage):
    read_ahead = 0

    def __init__(self) -> None:
        super().__init__(allow_overwrite=True)

    def read(self, name: str) -> bytes:
        return Path(self.location, name).read_bytes()

    @contextmanager
    def batch(self) -> Iterator["Batch"]:
        batch = Batch(Path(self.location))
        try:
            yield batch
            batch.flush()
        finally:
            batch.drop()

    def delete_unless_saved_after(self, name: str, moment: datetime) -> datetime | None:
        """Gives when it was saved, if it stays."""
        path = Path(self.location, name)
        with suppress(FileNotFoundError), _opened(path, os.O_RDWR) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if (saved_at := datetime.fromtimestamp(os.fstat(descriptor).st_mtime, UTC)) > moment:
                return saved_at
            path.unlink()
        return None

    def _save(self, name: str, content: "File[bytes]") -> str:
        """Takes a temporary file from the same folder. The first to save a name keeps it."""
        path = Path(self.path(name))
        if _renew(path):
            return name
        content.flush()
        os.fsync(content.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        _stamp(content.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(str(content.name))
        _flush(path.parents[: len(Path(name).parts)])
        return name


class Batch:
    def __init__(self, root: Path) -> None:
        self._root = root
        # By the path that each will have, its temporary one.
        self._waiting: dict[Path, Path] = {}
        self._waiting_bytes = 0

    def put(self, name: str, content: bytes) -> None:
        path = self._root / name
        if path in self._waiting or _renew(path, content):
            return
        try:
            descriptor, partial = tempfile.mkstemp(dir=self._root, prefix="partial-")
        except FileNotFoundError:
            self._root.mkdir(parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=self._root, prefix="partial-")
        self._waiting[path] = Path(partial)
        with os.fdopen(descriptor, "wb") as target:
            target.write(content)
            if len(content) > _WRITTEN_EARLY_BYTES and hasattr(os, "posix_fadvise"):
                # The disk starts on it while the next is hashed.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        self._waiting_bytes += len(content)
        if len(self._waiting) >= WAITING_FILES or self._waiting_bytes >= WAITING_BYTES:
            self.flush()

    def flush(self) -> None:
        _flush(self._waiting.values())
        changed = set()
        for path, partial in list(self._waiting.items()):
            changed.add(folder := path.parent)
            if not folder.is_dir():
                folder.mkdir(parents=True, exist_ok=True)
                changed |= {folder.parent, self._root}
            _stamp(partial)
            partial.replace(path)
            del self._waiting[path]
        # Or a power cut could lose the name of a file that the record has.
        _flush(changed)
        self._waiting_bytes = 0

    def drop(self) -> None:
        for partial in self._waiting.values():
            partial.unlink(missing_ok=True)


def _renew(path: Path, content: bytes | None = None) -> bool:
    """False if it must be written: it is absent, or damaged, or an erasure has just taken it."""
    try:
        with path.open("rb", buffering=0) as stored:
            fcntl.flock(stored, fcntl.LOCK_SH)
            _stamp(stored.fileno())
            is_there = os.fstat(stored.fileno()).st_nlink > 0
            return is_there and (content is None or stored.readall() == content)
    except FileNotFoundError:
        return False


def _stamp(file: Path | int) -> None:
    """Tells an erasure that someone is about to hold it. The kernel's own stamp can be early."""
    now = time.time_ns()
    os.utime(file, ns=(now, now))


def _flush(paths: Collection[Path]) -> None:
    if _syncfs and len(paths) > FLUSHED_SINGLY:
        with _opened(next(iter(paths))) as descriptor:
            if _syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return
    for path in paths:
        with _opened(path) as descriptor:
            os.fsync(descriptor)


@contextmanager
def _opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
