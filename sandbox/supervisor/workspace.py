"""Files in and out. No user process is alive while any of this runs."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sandbox.supervisor import link
from sandbox.supervisor.frames import CHUNK_BYTES, Settings, Tag, frame, message

# Below this, hashing costs no more than asking.
_SMALLEST_BYTES = 32 * 1024
_IN_MODIFY, _IN_CLOSE_WRITE, _IN_Q_OVERFLOW, _IN_ONESHOT = 0x2, 0x8, 0x4000, 0x80000000
# A watch on a file reports no name.
_EVENT = struct.Struct("iIII")


class Uncollectable(Exception):
    """The workspace is past a limit. The host has the words for each `limit`."""

    def __init__(self, limit: str, path: str = "") -> None:
        self.limit, self.path = limit, path


class Item(NamedTuple):
    kind: str
    executable: bool = False
    size: int = 0
    sha256: str = ""
    modified: int = 0


class Workspace:
    """Knows what the host takes the workspace to hold, so that only differences travel."""

    def __init__(self) -> None:
        self._held: dict[str, Item] = {}
        self._known = KnownHashes()

    def remove(self, path: str) -> None:
        if self._held.pop(path).kind == "folder":
            Path(path).rmdir()
        else:
            Path(path).unlink()

    def put(
        self, path: str, kind: str, executable: bool, size: int, sha256: str, modified: int
    ) -> None:
        self._held[path] = Item(kind, executable, size, sha256)
        if kind == "folder":
            Path(path).mkdir()
            return
        with Path(path).open("wb") as file:
            while file.tell() < size:
                file.write(link.receive()[1])
        Path(path).chmod(0o755 if executable else 0o644)
        self.touch(path, modified)
        # The host checks the hash as it sends, and runs nothing if it was wrong.
        self._known.remember(self._known.watch(path, size), sha256)

    def touch(self, path: str, modified: int) -> None:
        if modified:
            os.utime(path, ns=(modified * 1000,) * 2)
        # A run's change is one from the time that the file system kept, which may be coarser.
        self._held[path] = self._held[path]._replace(modified=_time_of(Path(path).stat()))

    def catch_up(self, listing: Listing) -> tuple[list[bytes], Iterator[bytes]]:
        """The frames that describe the run's changes, and those that carry its new contents."""
        before = self._held
        self._held = dict.fromkeys(listing.folders, Item("folder"))
        for path, status in listing.files:
            self._held[path] = self._describe(path, status, listing.may_be_foreign(status))
        changes = [message(Tag.GONE, path=path) for path in before if path not in self._held]
        contents, new = {item.sha256 for item in before.values()}, []
        for path, item in self._held.items():
            if item != before.get(path):
                changes.append(message(Tag.ENTRY, path=path, **item._asdict()))
                if item.size and item.sha256 not in contents:
                    contents.add(item.sha256)
                    new.append(path)
        return changes, (frame(Tag.DATA, chunk) for path in new for chunk in _chunks(path))

    def _describe(self, path: str, status: os.stat_result, may_be_foreign: bool) -> Item:
        executable = bool(status.st_mode & stat.S_IXUSR)
        if not may_be_foreign:
            make_plain(path, 0o755 if executable else 0o644)
        watch = self._known.watch(path, status.st_size)
        if not (sha256 := self._known.recall(watch)):
            digest = hashlib.sha256()
            for chunk in _chunks(path):
                digest.update(chunk)
            self._known.remember(watch, sha256 := digest.hexdigest())
        return Item("file", executable, status.st_size, sha256, _time_of(status))


class Listing:
    """One walk over the workspace, which also strips what a manifest cannot carry."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.folders: list[str] = []
        self.files: list[tuple[str, os.stat_result]] = []
        self._size = 0
        self.removed: list[str] = []

    @property
    def has_hard_links(self) -> bool:
        return any(status.st_nlink > 1 for _, status in self.files)

    def may_be_foreign(self, status: os.stat_result) -> bool:
        """Whether the file may have another name on the machine, so that it must not be changed."""
        return self._settings.is_containerless and status.st_nlink > 1

    def take(self) -> None:
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            # In a pod the workspace itself is root's, so code cannot have changed it.
            if folder or Path().stat().st_uid == os.getuid():
                make_plain(folder or ".", 0o755)
            for item in list(os.scandir(folder or ".")):
                path = folder + item.name
                if len(os.fsencode(path)) > self._settings.path_bytes or printable(path) != path:
                    raise Uncollectable("name", path)
                if item.is_dir(follow_symlinks=False):
                    self.folders.append(path)
                    waiting.append(path + "/")
                elif item.is_file(follow_symlinks=False) and self._can_read(path, item.stat()):
                    self._add_file(path, item.stat())
                else:
                    Path(path).unlink()
                    self.removed.append(path)
                if max(len(self.files), len(self.folders)) > self._settings.files:
                    raise Uncollectable("files")

    def _can_read(self, path: str, status: os.stat_result) -> bool:
        return not self.may_be_foreign(status) or os.access(path, os.R_OK)

    def _add_file(self, path: str, status: os.stat_result) -> None:
        # Apparent sizes, so that holes and hard links count as what they would cost the host.
        self._size += status.st_size
        if status.st_size > self._settings.file_bytes:
            raise Uncollectable("file_size", path)
        if self._size > self._settings.workspace_bytes:
            raise Uncollectable("workspace_size")
        self.files.append((path, status))


def make_plain(path: str, mode: int) -> None:
    """Set the mode, and drop extended attributes and access lists."""
    os.chmod(path, mode)  # noqa: PTH101 (a Path for each of 10,000 files is slow)
    with suppress(OSError):
        for attribute in os.listxattr(path):
            os.removexattr(path, attribute)


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _time_of(status: os.stat_result) -> int:
    """Never 0, which means unknown: the oldest file would be the newest in the next sandbox."""
    return max(1, status.st_mtime_ns // 1000)


def _chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:  # noqa: PTH123
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


class KnownHashes:
    """Remembers the hashes of large files, while the kernel vouches that nothing wrote to them.

    Times prove nothing: code can set some, and a write through a memory map moves none. But every
    write is a truncation or needs the file opened for writing, and either ends a one-shot watch.
    """

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._events = -1
        self._by_watch: dict[int, str] = {}

    def watch(self, path: str, size: int) -> int | None:
        """A number that stays the same only while this is the same file with the same bytes."""
        if size < _SMALLEST_BYTES or _may_be_open_for_writing(path):
            return None
        if self._events < 0:
            self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        mask = ctypes.c_uint32(_IN_MODIFY | _IN_CLOSE_WRITE | _IN_ONESHOT)
        watch: int = self._libc.inotify_add_watch(self._events, os.fsencode(path), mask)
        if watch < 0:
            return None
        self._forget_ended_watches()
        return watch

    def recall(self, watch: int | None) -> str | None:
        return None if watch is None else self._by_watch.get(watch)

    def remember(self, watch: int | None, sha256: str) -> None:
        if watch is not None:
            self._by_watch[watch] = sha256

    def _forget_ended_watches(self) -> None:
        with suppress(BlockingIOError):
            while True:
                for watch, mask, _, _ in _EVENT.iter_unpack(os.read(self._events, 64 * 1024)):
                    self._by_watch.pop(watch, None)
                    if mask & _IN_Q_OVERFLOW:
                        self._by_watch.clear()


def _may_be_open_for_writing(path: str) -> bool:
    """A descriptor left in a socket's queue outlives its process, and is reported only later."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False
