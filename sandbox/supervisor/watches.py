"""Has the kernel vouch for what a run left alone, so that a listing costs what the run touched.

Times prove nothing: code can set some, and a write through a memory map moves none. But every
write is a truncation or needs the file opened for writing, and either ends a one-shot watch. A
watch is on the file itself, whatever name leads to it. What has no watch is looked at in full.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import struct
from collections.abc import Set
from contextlib import suppress

ACCESS, _MODIFY, _ATTRIB, _CLOSE_WRITE, OPEN = 0x1, 0x2, 0x4, 0x8, 0x20
_MOVE, _CREATE, _DELETE, _MOVE_SELF = 0xC0, 0x100, 0x200, 0x800
OVERFLOW, IS_FOLDER, ONESHOT = 0x4000, 0x40000000, 0x80000000
_EVENT = struct.Struct("iIII")
_READ_BYTES = 64 * 1024
# Below this, hashing costs no more than asking.
_SMALLEST_BYTES = 32 * 1024


def has_no_writer(descriptor: int) -> bool:
    """A descriptor left in a socket's queue outlives its process, and is reported only later."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError:
        return False
    return True


class Watches:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._events = -1

    def add(self, path: str, mask: int) -> int | None:
        """A number that stays the same only while this is the same file, and the watch lasts."""
        if self._events < 0:
            self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        wanted = ctypes.c_uint32(mask)
        watch: int = self._libc.inotify_add_watch(self._events, os.fsencode(path), wanted)
        return None if watch < 0 else watch

    def read(self) -> tuple[list[tuple[int, int, bytes]], bool]:
        """Events, each with its watch, mask and name in its folder, and whether more may wait."""
        found, start = [], 0
        with suppress(BlockingIOError):
            events = os.read(self._events, _READ_BYTES) if self._events >= 0 else b""
            while start < len(events):
                watch, mask, _, name_bytes = _EVENT.unpack_from(events, start)
                start += _EVENT.size + name_bytes
                found.append((watch, mask, events[start - name_bytes : start].rstrip(b"\0")))
        return found, start > _READ_BYTES // 2

    def ended(self) -> set[int] | None:
        """The one-shot watches that ended since the last call. None if the kernel lost count."""
        ended: set[int] = set()
        is_whole = has_more = True
        while has_more:
            events, has_more = self.read()
            ended.update(watch for watch, _, _ in events)
            is_whole = is_whole and not any(mask & OVERFLOW for _, mask, _ in events)
        return ended if is_whole else None


class KnownHashes:
    """Remembers the hashes of large files, which code may read or move but has not written to."""

    def __init__(self) -> None:
        self._watches = Watches()
        self._by_watch: dict[int, str] = {}

    def watch(self, path: str, size: int) -> int | None:
        """Only for a file that has no writer."""
        if size < _SMALLEST_BYTES:
            return None
        watch = self._watches.add(path, _MODIFY | _CLOSE_WRITE | ONESHOT)
        ended = self._watches.ended()
        for each in list(self._by_watch) if ended is None else ended:
            self._by_watch.pop(each, None)
        return watch

    def recall(self, watch: int | None) -> str | None:
        return None if watch is None else self._by_watch.get(watch)

    def remember(self, watch: int | None, sha256: str) -> None:
        if watch is not None:
            self._by_watch[watch] = sha256


class Untouched:
    """The files that nothing has opened or changed, and the folders that hold only such."""

    def __init__(self) -> None:
        self._watches = Watches()
        self._paths: dict[int, str] = {}
        self._marks: dict[str, tuple[int, int]] = {}  # each path's watch and inode

    def watch_file(self, path: str, inode: int) -> None:
        """Only for a file that has no writer, and before its contents are read."""
        self._watch(path, inode, OPEN | _MODIFY | _ATTRIB | _MOVE_SELF)

    def watch_folder(self, path: str, inode: int) -> None:
        """Before its names are read."""
        # Until a file has been watched, nothing shows that this kernel can vouch for any.
        if self._marks:
            self._watch(path, inode, _CREATE | _DELETE | _MOVE | _ATTRIB | _MOVE_SELF)

    def _watch(self, path: str, inode: int, mask: int) -> None:
        self.forget(path)
        if (watch := self._watches.add(path or ".", mask | ONESHOT)) is not None:
            # A watch vouches for one path, or its end would leave the other vouched for.
            if watch in self._paths:
                self.forget(self._paths[watch])
            self._paths[watch], self._marks[path] = path, (watch, inode)

    def forget(self, path: str) -> None:
        if mark := self._marks.pop(path, None):
            del self._paths[mark[0]]

    def catch_up(self, paths: Set[str]) -> None:
        """After a run. `paths` are all that the workspace held before it."""
        ended = self._watches.ended()
        for watch in list(self._paths) if ended is None else self._paths.keys() & ended:
            self.forget(self._paths[watch])
        doubted = paths - self._marks.keys() if self._marks else set()
        while doubted := {path.rpartition("/")[0] for path in doubted if path}:
            for folder in doubted:
                self.forget(folder)

    def includes(self, path: str, inode: int) -> bool:
        """The inode tells if a folder above it has been exchanged for another."""
        mark = self._marks.get(path)
        return mark is not None and mark[1] == inode
