"""What goes up. A scan finds it without reading any file, and `pack` makes its archive."""

import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import IO

from mayrun._errors import MayrunError
from mayrun._files.disk import SECOND, Stamp, real
from mayrun._files.names import STAGING, composed, lineage, listed
from mayrun._files.selection import Reason, Selection, name_of
from mayrun._models import Limits
from mayrun._secrets import is_secret


@dataclass(frozen=True)
class Source:
    path: Path
    stamp: Stamp

    @property
    def kind(self) -> str:
        return "folder" if self.stamp.is_folder else "file"


@dataclass(frozen=True)
class Left:
    path: Path
    reason: Reason


@dataclass(frozen=True)
class Upload:
    """All by path in the workspace."""

    from_work_dir: dict[str, Source]
    from_outside: dict[str, Source]
    deleted: frozenset[str] = frozenset()
    # The inputs that are at the top of work_dir.
    named: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.from_work_dir or self.from_outside or self.deleted)


@dataclass(frozen=True)
class _Tree:
    """A folder that the user gave, and the start of the workspace paths of what is in it."""

    root: Path
    prefix: str

    def name_of(self, path: Path) -> str:
        return self.prefix + composed(path.relative_to(self.root).as_posix())


# By its name in its folder, a plain file's status, its path in the workspace and its source.
_Settled = dict[str, tuple[tuple[int, ...], str, Source]]
_STATUS = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


class Scan:
    def __init__(self, selection: Selection, earlier: "Scan | None" = None) -> None:
        """What an `earlier` scan made of a file holds for as long as the file's status does."""
        self._selection = selection
        self.settled: dict[tuple[Path, str, str], _Settled] = {}
        self._earlier = earlier.settled if earlier else {}
        self._work_dir = [_Tree(real(selection.work_dir), "")] if selection.work_dir else []
        self._problems: list[str] = []
        # Both by path in the workspace.
        self.sources: dict[str, Source] = {}
        self.left: dict[str, Left] = {}
        self.journals: list[Path] = []

    def add_work_dir(self, named: set[str]) -> None:
        """What `named` has at its top goes up as an input does, whatever it is."""
        (tree,) = self._work_dir
        for path in self._unsettled(tree.root, "", tree):
            if composed(path.name) in named and path.exists():
                self.add_input(path)
            else:
                self._visit(path, "", [tree], (tree.root,), is_linked=False)
        # The next scan may not name them, and then they must be judged.
        top = self.settled[tree.root, "", ""]
        for last in [last for last, was in top.items() if was[1] in named] if named else ():
            del top[last]

    def add_input(self, path: Path) -> None:
        if not path.exists():
            raise MayrunError(f"The input {path} does not exist.")
        stamp, name = Stamp.of(path.stat()), name_of(path)
        if not (stamp.is_file or stamp.is_folder):
            raise MayrunError(f"The input {path} is not a file or a folder.")
        if name in self.sources and self.sources[name].path.samefile(path):
            return
        if self._take(name, Source(path, stamp)) and stamp.is_folder:
            tree = _Tree(real(path), f"{name}/")
            for child in self._unsettled(tree.root, tree.prefix, tree):
                self._visit(child, tree.prefix, [tree, *self._work_dir], (tree.root,), False)

    def check(self, *, allow_broken_links: bool) -> None:
        broken = [name for name, left in self.left.items() if left.reason is Reason.BROKEN_LINK]
        problems = self._problems + [
            f"{name} is a link to nothing" for name in broken if not allow_broken_links
        ]
        if problems:
            raise MayrunError(
                f"Some files cannot go up: {listed(problems, '; ')}. "
                "Mend each, or leave it behind with `exclude=`."
            )

    def _visit(
        self, path: Path, prefix: str, trees: list[_Tree], above: tuple[Path, ...], is_linked: bool
    ) -> None:
        """`above` has the folders that led here, and `is_linked` whether a link was among them."""
        if STAGING.fullmatch(path.name):
            self.journals += [path] if path.suffix == ".journal" else []
            return
        if (stamp := Stamp.at(path)) is None:
            return
        name, is_link = prefix + composed(path.name), stamp.is_link
        reason = self._reason(trees[0], name, path, path.is_dir() if is_link else stamp.is_folder)
        target = real(path) if is_link else path
        if not reason and (is_link or is_linked):
            tree = next((tree for tree in trees if target.is_relative_to(tree.root)), None)
            if tree is None or target in above:
                fault = "a folder that it is in" if tree else f"{target}, outside the folder"
                self._problems.append(f"{name} is a link to {fault}")
                return
            reason = self._reason_for_target(tree, target)
        if reason:
            self.left[name] = Left(path, reason)
            return
        stamp = Stamp.of(target.stat()) if is_link else stamp
        if not (stamp.is_file or stamp.is_folder):
            self.left[name] = Left(path, Reason.SPECIAL)
        elif self._take(name, Source(target, stamp)) and stamp.is_folder:
            is_linked |= is_link
            for child in (
                sorted(target.iterdir())
                if is_linked
                else self._unsettled(target, f"{name}/", trees[0])
            ):
                self._visit(child, f"{name}/", trees, (*above, target), is_linked)

    def _unsettled(self, folder: Path, prefix: str, tree: _Tree) -> Iterator[Path]:
        """Takes the folder's files that are as they were, and gives the rest to be visited."""
        place, start = (folder, prefix, tree.prefix), os.path.join(folder, "")  # noqa: PTH118
        earlier, settled = self._earlier.get(place, {}), self.settled.setdefault(place, {})
        for last in sorted(os.listdir(folder)):  # noqa: PTH208 (a Path for each is slow)
            if (was := earlier.get(last)) and was[1] not in self.sources:
                try:
                    is_same = _STATUS(os.lstat(start + last)) == was[0]
                except OSError:
                    is_same = False
                if is_same:
                    settled[last], self.sources[was[1]] = was, was[2]
                    continue
            yield (path := folder / last)
            source = self.sources.get(name := prefix + composed(last))
            if source and source.path is path and (status := source.stamp.lasting_status):
                settled[last] = status, name, source

    def _reason(self, tree: _Tree, name: str, path: Path, is_folder: bool) -> Reason | None:
        reason = self._selection.reason_to_leave(name, path, is_folder=is_folder)
        # To name a folder of secrets is to name what is in it.
        is_named = reason is Reason.SECRET and tree.prefix and is_secret(tree.prefix)
        return None if is_named else reason

    def _reason_for_target(self, tree: _Tree, target: Path) -> Reason | None:
        """What stays behind under its own name must not go up under a link's."""
        if not target.exists():
            return Reason.BROKEN_LINK
        for part in lineage(target.relative_to(tree.root).as_posix()):
            path = tree.root / part
            if reason := self._reason(tree, tree.name_of(path), path, path.is_dir()):
                return reason
        return None

    def _take(self, name: str, source: Source) -> bool:
        if name in self.sources:
            both = f"{str(self.sources[name].path)!a} and {str(source.path)!a}"
            self._problems.append(f"{both} would both be named {name!r}")
        elif not name.isascii() and name != name.encode(errors="replace").decode():
            self._problems.append(f"the name of {name} is not valid UTF-8")
        else:
            self.sources[name] = source
        return self.sources.get(name) is source


def pack(upload: Upload, limits: Limits, archive: IO[bytes]) -> None:
    sources = upload.from_work_dir | upload.from_outside
    _check_sizes([source for source in sources.values() if source.stamp.is_file], limits)
    try:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name in sorted(upload.deleted, reverse=True):
                member = tarfile.TarInfo(name)
                member.pax_headers = {"MAYRUN.deleted": "1"}
                tar.addfile(member)
            for name in sorted(sources):
                _add(tar, name, sources[name])
    except OSError as error:
        raise MayrunError(f"An input cannot be read: {error}.") from None


def _add(tar: tarfile.TarFile, name: str, source: Source) -> None:
    member = tarfile.TarInfo(name)
    if source.stamp.is_folder:
        member.type = tarfile.DIRTYPE
        tar.addfile(member)
        return
    with source.path.open("rb") as file:
        found = os.fstat(file.fileno())
        member.size, member.mode = found.st_size, found.st_mode & 0o777
        seconds, rest = divmod(max(found.st_mtime_ns, 0), SECOND)
        member.pax_headers = {"mtime": f"{seconds}.{rest // 1000:06}"}
        tar.addfile(member, file)


def _check_sizes(files: list[Source], limits: Limits) -> None:
    advice = (
        "Move what is not needed, or leave it behind with `exclude=`. Large data can be a "
        "dataset: the operator runs `mayrun dataset add NAME PATH`, and you give `datasets=`."
    )
    if len(files) > limits.files:
        raise MayrunError(
            f"There are {len(files):,} input files. The limit is {limits.files:,}. {advice}"
        )
    for file in files:
        if file.stamp.size > limits.file_bytes:
            raise MayrunError(
                f"{file.path} is larger than {limits.file_bytes >> 20} MiB, the limit. {advice}"
            )
    if sum(file.stamp.size for file in files) > limits.workspace_bytes:
        raise MayrunError(
            f"The inputs total over {limits.workspace_bytes >> 20} MiB, the limit. {advice}"
        )
