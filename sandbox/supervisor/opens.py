"""Has the kernel say which of the files that a run began with it opened, to read or to write.

A workspace file has a one-shot watch of its own, so no rename or link hides it, and only those that
a run touched need a new one. A dataset cannot change, so a watch on each of its folders is enough.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sandbox.supervisor.frames import CHUNK_BYTES, LAYERS, MOST_OPENED, Settings, Tag, frame
from sandbox.supervisor.watches import ACCESS, IS_FOLDER, ONESHOT, OPEN, OVERFLOW, Watches

# A read counts too, since a kernel's descriptor can be from an earlier cell.
_USED = OPEN | ACCESS
_MAPPED = re.compile(rb"^\S+ \S+ \S+ (\w+):(\w+) (\d+) +(/.*)", re.MULTILINE)
# A watched folder keeps about a kilobyte of the sandbox's memory, and the host rations watches.
_MOST_FOLDERS = 10_000
# How long a run waits for them to be found. The next run goes on from there.
_SEARCH_SECONDS = 2.0


class Opens:
    def __init__(self, settings: Settings, datasets: Iterable[str]) -> None:
        self._settings = settings
        self._watches = Watches()
        self._unwatched: set[str] = set()
        self._watch_of: dict[str, int] = {}
        self._files: dict[int, str] = {}
        self._folders: dict[int, str] = {}
        self._datasets = tuple(f"{each}/" for each in datasets)
        # On a volume that sandboxes share, a watch would also tell of the others' runs.
        # And none tells of an open that went round the overlay.
        are_own = settings.has_own_datasets and not os.access(LAYERS, os.X_OK)
        self._sees_datasets = are_own or not self._datasets
        self._unwatched_folders = list(self._datasets) if self._sees_datasets else []
        self._opened: set[str] = set()
        self._deleted: set[str] = set()
        self._is_complete = False
        # Whether some watch may have ended unnoticed.
        self._has_lost_count = False

    def add(self, path: str) -> None:
        """The workspace has a file there, which may not be the one that it had."""
        self.forget(path)
        self._unwatched.add(path)

    def forget(self, path: str) -> None:
        self._unwatched.discard(path)
        if path in self._watch_of:
            del self._files[self._watch_of.pop(path)]

    def begin(self, resident: int | None) -> None:
        """Just before a run. `resident` is a process that has lasted from an earlier one."""
        if not self._settings.tracks_opens:
            return
        # These are of the supervisor's own work.
        while self.catch_up():
            pass
        self._opened, self._deleted = set(), set()
        are_watched = [self._watch_files(), self._watch_datasets()]
        self._is_complete = all(are_watched) and self._sees_datasets
        if resident and (self._files or self._folders):
            try:
                self._opened.update(self._held_by(resident))
            except OSError:
                self._is_complete = False

    def catch_up(self) -> bool:
        """Call it often during a run, since the kernel's queue is short. True if more may wait."""
        events, is_behind = self._watches.read()
        for watch, mask, name in events:
            if mask & OVERFLOW:
                self._is_complete, self._has_lost_count = False, True
            elif watch in self._files:
                self.add(path := self._files[watch])
                (self._opened if mask & _USED else self._deleted).add(path)
            elif watch in self._folders and name and not mask & IS_FOLDER:
                self._opened.add(self._folders[watch] + os.fsdecode(name))
        return is_behind

    def end(self, replaced: str | None) -> tuple[list[bytes], bool | None]:
        """The frames that name the files, and whether those are all. None if nothing is known.

        The supervisor itself deleted `replaced`, before any code ran.
        """
        if not self._settings.tracks_opens:
            return [], None
        while self.catch_up():
            pass
        # A watch ends with a file's last name, and a descriptor can still open it afterwards.
        doubted = self._deleted - self._opened - {replaced}
        paths = sorted(self._opened, key=lambda path: (path.startswith(self._datasets), path))
        is_complete = self._is_complete and not doubted and len(paths) <= MOST_OPENED
        # A dataset's paths are longer than the workspace's, by its folder.
        size = CHUNK_BYTES // (self._settings.path_bytes * 2)
        names = [os.fsencode(path) for path in paths[:MOST_OPENED]]
        parts = (names[start : start + size] for start in range(0, len(names), size))
        return [frame(Tag.OPENED, b"\0".join(part)) for part in parts], is_complete

    def _watch_files(self) -> bool:
        if self._has_lost_count:
            self._has_lost_count = False
            for path in list(self._watch_of):
                self.add(path)
        while self._unwatched:
            path = self._unwatched.pop()
            watch = self._watches.add(path, _USED | ONESHOT)
            if watch is None or watch in self._files:
                self._unwatched.add(path)
                return False
            self._files[watch], self._watch_of[path] = path, watch
        return True

    def _watch_datasets(self) -> bool:
        deadline = time.monotonic() + _SEARCH_SECONDS
        while self._unwatched_folders:
            if len(self._folders) >= _MOST_FOLDERS or time.monotonic() > deadline:
                return False
            folder = self._unwatched_folders[-1]
            try:
                with os.scandir(folder) as inside:
                    below = [f"{folder}{each.name}/" for each in inside if each.is_dir()]
            except OSError:
                return False
            # These watches last, so an event for each read would slow the run and fill the queue.
            if (watch := self._watches.add(folder, OPEN)) is None:
                return False
            self._folders[watch], self._unwatched_folders[-1:] = folder, below
            # To list a folder is an event in its parent.
            self.catch_up()
        return True

    def _held_by(self, pid: int) -> Iterator[str]:
        """What it has open or mapped. A read through a memory map makes no event."""
        nameless = set()
        for name, identity in _files_of(pid):
            path = name.removeprefix(f"{self._settings.workspace}/")
            if self._is_followed(path):
                yield path
            elif path != name and name.endswith(" (deleted)"):
                nameless.add(identity)
        # The name under which it opened a file is gone, but the file may have another.
        if nameless:
            yield from (path for path in self._watch_of if _identity(path) in nameless)

    def _is_followed(self, path: str) -> bool:
        return path in self._watch_of or (path.startswith(self._datasets) and Path(path).is_file())


def _files_of(pid: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each with the name that Linux has for it, and its device and inode."""
    for major, minor, inode, name in _MAPPED.findall(Path(f"/proc/{pid}/maps").read_bytes()):
        device = os.makedev(int(major, 16), int(minor, 16))
        yield os.fsdecode(name.replace(b"\\012", b"\n")), (device, int(inode))
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            yield str(link.readlink()), _identity(str(link))


def _identity(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino
