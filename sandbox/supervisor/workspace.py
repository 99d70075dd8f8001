"""Files in and out. No user process is alive while any of this runs."""

from __future__ import annotations

import hashlib
import io
import os
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sandbox.supervisor import link
from sandbox.supervisor.frames import CHUNK_BYTES, Settings, Tag, frame, message
from sandbox.supervisor.opens import Opens
from sandbox.supervisor.watches import KnownHashes, Untouched, has_no_writer

# Up to this many, looking at them all takes about a millisecond.
_FEW_ENTRIES = 50
# In a sandbox with datasets, this is a mount point, and so is each dataset in it.
_DATASETS = "datasets"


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

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held: dict[str, Item] = {}
        self._inside: defaultdict[str, set[str]] = defaultdict(set)  # the paths in each folder
        self._file_count = self._size = 0
        self._contents: Counter[str] = Counter()
        self._known = KnownHashes()
        self._untouched = Untouched()
        self._root = os.open(settings.workspace, os.O_RDONLY)
        folder = Path(settings.workspace, _DATASETS)
        mounted = folder.iterdir() if folder.is_mount() else ()
        self._datasets = {f"{_DATASETS}/{each.name}" for each in mounted}
        self.opens = Opens(settings, self._datasets)

    def remove(self, path: str) -> None:
        if self._held[path].kind != "folder":
            Path(path).unlink()
        elif not self._holds_datasets(path):
            Path(path).rmdir()
        self._drop(path)

    def put(
        self, path: str, kind: str, executable: bool, size: int, sha256: str, modified: int
    ) -> None:
        self._hold(path, Item(kind, executable, size, sha256))
        if kind == "folder":
            Path(path).mkdir(exist_ok=self._holds_datasets(path))
            return
        with Path(path).open("wb") as file:
            while file.tell() < size:
                file.write(link.receive()[1])
        Path(path).chmod(0o755 if executable else 0o644)
        self.touch(path, modified)
        # The host checks the hash as it sends, and runs nothing if it was wrong.
        with _open(path) as written:
            watch = self._watch(path, written, os.fstat(written.fileno()))
        self._known.remember(watch, sha256)

    def touch(self, path: str, modified: int) -> None:
        if modified:
            os.utime(path, ns=(modified * 1000,) * 2)
        # A run's change is one from the time that the file system kept, which may be coarser.
        self._held[path] = self._held[path]._replace(modified=_time_of(Path(path).stat()))

    def new_listing(self) -> Listing:
        # After `chmod -R 644 .`, no path leads into the workspace, not even ".".
        if not os.fstat(self._root).st_mode & stat.S_IXUSR:
            os.fchmod(self._root, 0o755)
        self._untouched.catch_up(self._held.keys())
        # The host may know nothing of their folder, and then nothing above would doubt it.
        for folder in ("", _DATASETS) if self._datasets else ():
            self._untouched.forget(folder)
        return Listing(self._settings, self._untouched, self._datasets)

    def _holds_datasets(self, path: str) -> bool:
        return path == _DATASETS and bool(self._datasets)

    def catch_up(self, listing: Listing) -> tuple[list[bytes], Iterator[bytes]]:
        """The frames that describe the run's changes, and those that carry its new contents."""
        gone = [
            path
            for folder, paths in listing.inside.items()
            for path in self._inside[folder] - paths
        ]
        gone += [below for path, _ in listing.files for below in self._inside.get(path, ())]
        for path in gone:
            gone += self._inside.get(path, ())
        before = {path: self._drop(path) for path in gone}
        found = dict.fromkeys(listing.folders, Item("folder"))
        if self._datasets and _DATASETS not in self._held and not listing.inside[_DATASETS]:
            del found[_DATASETS]
        found |= {path: Item("file", size=status.st_size) for path, status in listing.files}
        for path, item in found.items():
            before[path] = self._hold(path, item)
        self._check_limits()

        for path, status in listing.files:
            found[path] = self._describe(path, status, listing.may_be_foreign(status))
        changes = [message(Tag.GONE, path=path) for path in gone]
        contents, new = {item.sha256 for item in before.values() if item}, []
        for path, item in found.items():
            if item != before[path]:
                changes.append(message(Tag.ENTRY, path=path, **item._asdict()))
                if item.size and item.sha256 not in contents and not self._contents[item.sha256]:
                    new.append(path)
            self._hold(path, item)
        return changes, (frame(Tag.DATA, chunk) for path in new for chunk in _chunks(path))

    def _hold(self, path: str, item: Item) -> Item | None:
        """Gives the item whose place it takes."""
        if old := self._held.get(path):
            self._count(old, -1)
        self._held[path] = item
        self._inside[path.rpartition("/")[0]].add(path)
        self._count(item, 1)
        (self.opens.add if item.kind == "file" else self.opens.forget)(path)
        return old

    def _drop(self, path: str) -> Item | None:
        self._count(item := self._held.pop(path), -1)
        self._inside.pop(path, None)
        self._inside.get(path.rpartition("/")[0], set()).discard(path)
        self._untouched.forget(path)
        self.opens.forget(path)
        return item

    def _count(self, item: Item, step: int) -> None:
        self._file_count += step * (item.kind == "file")
        self._size += step * item.size
        self._contents[item.sha256] += step
        if not self._contents[item.sha256]:
            del self._contents[item.sha256]

    def _check_limits(self) -> None:
        """A listing counts only what the run touched."""
        if max(self._file_count, len(self._held) - self._file_count) > self._settings.files:
            raise Uncollectable("files")
        if self._size > self._settings.workspace_bytes:
            raise Uncollectable("workspace_size")

    def _describe(self, path: str, status: os.stat_result, may_be_foreign: bool) -> Item:
        executable = bool(status.st_mode & stat.S_IXUSR)
        if not may_be_foreign:
            make_plain(path, 0o755 if executable else 0o644, status)
        with _open(path) as file:
            watch = self._watch(path, file, status)
            if not (sha256 := self._known.recall(watch)):
                digest = hashlib.sha256()
                while chunk := file.read(CHUNK_BYTES):
                    digest.update(chunk)
                self._known.remember(watch, sha256 := digest.hexdigest())
        return Item("file", executable, status.st_size, sha256, _time_of(status))

    def _watch(self, path: str, file: BinaryIO, status: os.stat_result) -> int | None:
        """Gives the watch under which its hash is known. To open it again counts as a touch."""
        self._untouched.forget(path)
        if not has_no_writer(file.fileno()):
            return None
        # The kernel rations watches by user, and outside a container that user has other needs.
        is_worth_it = len(self._held) > _FEW_ENTRIES and not self._settings.is_containerless
        if is_worth_it and status.st_nlink == 1:
            self._untouched.watch_file(path, status.st_ino)
        return self._known.watch(path, status.st_size)


class Listing:
    """One walk over all that a run may have touched. It strips what a manifest cannot carry."""

    def __init__(self, settings: Settings, untouched: Untouched, datasets: set[str]) -> None:
        self._settings = settings
        self._datasets = datasets
        self._untouched = untouched
        self.folders: list[str] = []
        self.files: list[tuple[str, os.stat_result]] = []
        # For each folder that was read, its paths, touched or not.
        self.inside: dict[str, set[str]] = {}
        self._size = 0
        self.removed: list[str] = []

    @property
    def has_hard_links(self) -> bool:
        return any(status.st_nlink > 1 for _, status in self.files)

    def may_be_foreign(self, status: os.stat_result) -> bool:
        """Whether the file may have another name on the machine, so that it must not be changed."""
        return self._settings.is_containerless and status.st_nlink > 1

    def take(self) -> None:
        root = Path().stat()
        waiting = [] if self._untouched.includes("", root.st_ino) else [("", root)]
        while waiting:
            folder, status = waiting.pop()
            # In a pod the workspace itself is root's, so code cannot have changed it.
            if folder or status.st_uid == os.getuid():
                make_plain(folder or ".", 0o755, status)
            self._untouched.watch_folder(folder, status.st_ino)
            inside = self.inside[folder] = set()
            prefix = folder and f"{folder}/"
            for item in list(os.scandir(folder or ".")):
                if (path := prefix + item.name) in self._datasets:
                    continue
                inside.add(path)
                if self._untouched.includes(path, item.inode()):
                    continue
                if len(os.fsencode(path)) > self._settings.path_bytes or printable(path) != path:
                    raise Uncollectable("name", path)
                if item.is_dir(follow_symlinks=False):
                    self.folders.append(path)
                    waiting.append((path, item.stat()))
                elif item.is_file(follow_symlinks=False) and self._can_read(path, item.stat()):
                    self._add_file(path, item.stat())
                else:
                    Path(path).unlink()
                    inside.remove(path)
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


def make_plain(path: str, mode: int, status: os.stat_result) -> None:
    """Set the mode, and drop extended attributes and access lists."""
    if stat.S_IMODE(status.st_mode) != mode:  # or else it would end its folder's watch
        os.chmod(path, mode)  # noqa: PTH101 (a Path for each of 10,000 files is slow)
    with suppress(OSError):
        for attribute in os.listxattr(path):
            os.removexattr(path, attribute)


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _time_of(status: os.stat_result) -> int:
    """Never 0, which means unknown: the oldest file would be the newest in the next sandbox."""
    return max(1, status.st_mtime_ns // 1000)


def _open(path: str) -> BinaryIO:
    # With no size for the buffer, Python would ask each file whether it is a terminal.
    return open(path, "rb", io.DEFAULT_BUFFER_SIZE)  # noqa: PTH123


def _chunks(path: str) -> Iterator[bytes]:
    with _open(path) as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
