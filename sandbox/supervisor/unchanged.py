"""Remembers the hashes of large files, while the kernel vouches that nothing wrote to them.

Times prove nothing: code can set some, and a write through a memory map moves none. But every write
is a truncation or needs the file opened for writing, and either ends a one-shot inotify watch.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import struct
from contextlib import suppress

# Below this, hashing costs no more than asking.
_SMALLEST_BYTES = 32 * 1024
_IN_MODIFY, _IN_CLOSE_WRITE, _IN_Q_OVERFLOW, _IN_ONESHOT = 0x2, 0x8, 0x4000, 0x80000000
# A watch on a file reports no name.
_EVENT = struct.Struct("iIII")


class KnownHashes:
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
