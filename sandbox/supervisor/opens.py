"""Has the kernel say which of the files that a run began with it opened, to read or to write.

A workspace file has a one-shot watch of its own, so no rename or link hides it, and only those that
a run touched need a new one. A dataset cannot change, so a watch on each of its folders is enough.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sandbox.supervisor.frames import CHUNK_BYTES, MOST_OPENED, Settings, Tag, frame
from sandbox.supervisor.watches import ACCESS, IS_FOLDER, ONESHOT, OPEN, OVERFLOW, Watches

# A read counts too, since a kernel's descriptor can be from an earlier cell.
_USED = OPEN | ACCESS
_MAPPED = re.compile(rb" (/.*)")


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
        self._sees_datasets = settings.has_own_datasets or not self._datasets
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
                self._opened.update(filter(self._is_followed, self._held_by(resident)))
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
        while self._unwatched_folders:
            folder = self._unwatched_folders[-1]
            try:
                with os.scandir(folder) as inside:
                    below = [f"{folder}{each.name}/" for each in inside if each.is_dir()]
            except OSError:
                return False
            if (watch := self._watches.add(folder, _USED)) is None:
                return False
            self._folders[watch], self._unwatched_folders[-1:] = folder, below
        return True

    def _held_by(self, pid: int) -> Iterator[str]:
        """What it has open or mapped. A read through a memory map makes no event."""
        maps = Path(f"/proc/{pid}/maps").read_bytes()
        held = {os.fsdecode(each.replace(b"\\012", b"\n")) for each in _MAPPED.findall(maps)}
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                held.add(str(link.readlink()))
        return (each.removeprefix(f"{self._settings.workspace}/") for each in held)

    def _is_followed(self, path: str) -> bool:
        return path in self._watch_of or (path.startswith(self._datasets) and Path(path).is_file())
