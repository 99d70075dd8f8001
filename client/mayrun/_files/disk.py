"""What is on the disk at a path, and whether it has changed."""

import ctypes
import hashlib
import os
import stat
import struct
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SECOND = 10**9
# A file's times move in steps: of a timer's tick, or on some file systems of up to 2 s.
FINE_STEP, COARSE_STEP = SECOND // 20, 2 * SECOND
_JUNCTION = 0xA0000003
# From Linux's statx(2), which Python's `os` does not offer.
_AT_FDCWD, _STATX_BTIME, _STATX_BYTES = -100, 0x800, 256
_STATX_MASK_AND_BTIME = struct.Struct("=I76xqI")


@dataclass(frozen=True)
class Stamp:
    mode: int
    size: int
    modified: int
    status_changed: int
    inode: int
    # Written so lately that another write might leave the same times.
    is_fresh: bool

    @classmethod
    def of(cls, found: os.stat_result) -> Self:
        now, times = time.time_ns(), (found.st_mtime_ns, found.st_ctime_ns)
        is_fresh = any(abs(now - t) < (FINE_STEP if t % SECOND else COARSE_STEP) for t in times)
        is_junction = getattr(found, "st_reparse_tag", 0) == _JUNCTION
        mode = stat.S_IFLNK if is_junction else found.st_mode
        return cls(mode, found.st_size, *times, found.st_ino, is_fresh)

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """Of a link itself, not of its target. None if nothing is there."""
        try:
            return cls.of(path.lstat())
        except (FileNotFoundError, NotADirectoryError):
            return None

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def lasting_status(self) -> tuple[int, ...]:
        """A file with this status has this stamp, now or later. Empty if that is not sure."""
        is_settled = self.is_file and not self.is_fresh and self.modified < time.time_ns()
        status = self.mode, self.size, self.modified, self.status_changed, self.inode
        return status if is_settled else ()

    def proves_unchanged(self, earlier: "Stamp | None") -> bool:
        return self == earlier and not self.is_fresh

    def is_same_inode(self, other: "Stamp | None") -> bool:
        """A number can be used again, but no copy can be given the time of a change of status."""
        return other is not None and (
            (self.inode, self.status_changed) == (other.inode, other.status_changed)
        )

    def looks_like(self, other: "Stamp | None") -> bool:
        """The same as far as a listing shows."""
        return other is not None and (
            (self.mode, self.size, self.modified) == (other.mode, other.size, other.modified)
        )


@dataclass(frozen=True)
class Known:
    """A file or folder of the workspace, and the stamp that it had when work_dir agreed."""

    kind: str
    sha256: str
    executable: bool
    stamp: Stamp | None

    def is_in(self, path: Path, stamp: Stamp) -> bool:
        """Whether the file at this path still has these bytes."""
        if not (stamp.is_file and self.stamp and stamp.size == self.stamp.size):
            return False
        return stamp.proves_unchanged(self.stamp) or sha256_of(path) == self.sha256


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def birth_of(path: Path) -> int | None:
    """When it was made, in nanoseconds, or None if its file system does not say."""
    seconds: float | None = getattr(path.stat(), "st_birthtime", None)
    if sys.platform == "linux" and (statx := getattr(ctypes.CDLL(None), "statx", None)):
        found = ctypes.create_string_buffer(_STATX_BYTES)
        if statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found) == 0:
            mask, whole, rest = _STATX_MASK_AND_BTIME.unpack_from(found)
            return whole * SECOND + rest if mask & _STATX_BTIME and whole > 0 else None
    return int(seconds * SECOND) if seconds and seconds > 0 else None


def real(path: Path) -> Path:
    """With links followed as far as they go. `Path.resolve` would raise for a loop."""
    return Path(os.path.realpath(path))


def is_writable(path: Path) -> bool:
    # The mode counts too, for root: it says what the owner wants.
    return bool(path.stat().st_mode & 0o222) and os.access(path, os.W_OK)
