"""Checks a set of changes against work_dir, and turns it into steps. It changes nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from mayrun._errors import MayrunError
from mayrun._files.disk import Known, Stamp, is_writable, real, sha256_of
from mayrun._files.names import Host, composed, lineage
from mayrun._files.selection import holds_packages
from mayrun._models import Change


class Conflicts(MayrunError):
    """The folder cannot take a set of changes, and has taken none of them."""

    def __init__(self, causes: Sequence[str]) -> None:
        super().__init__("; ".join(causes))
        self.causes = causes


class _Conflict(Exception):
    pass


class Action(StrEnum):
    WRITE = "write"
    MAKE_FOLDER = "make folder"
    REMOVE = "remove"


@dataclass(frozen=True)
class Step:
    action: Action
    path: Path
    change: Change
    # What the plan found at the path, and so what the step may replace.
    found: Stamp | None = None


class Plan:
    """Raises Conflicts, naming each change that the folder cannot take."""

    def __init__(
        self,
        root: Path,
        host: Host,
        known: Mapping[str, Known],
        stayed: Collection[str],
        changes: Sequence[Change],
    ) -> None:
        self.root, self._host, self._known, self._stayed = root, host, known, stayed
        self._deleted = {change.path for change in changes if change.change == "deleted"}
        self._removals: dict[Path, Step] = {}
        self._freed: set[str] = set()
        self._writes: dict[Path, Step] = {}
        self._listings: dict[Path, dict[str, str]] = {}
        written = [change for change in changes if change.change != "deleted"]
        self._written = {composed(change.path): change.sha256 for change in written}
        self._spellings = self._spellings_of([change.path for change in written])
        # Where each written file is on the disk, and its stamp if it is right already.
        self.places: dict[str, tuple[Path, Stamp | None]] = {}
        causes = []
        for change in changes:
            try:
                self._check(change)
            except (_Conflict, UnicodeError) as conflict:
                causes.append(f"{change.path}: {conflict}")
            except OSError as error:
                causes.append(f"{change.path}: {error.strerror}")
        if causes:
            raise Conflicts(causes)

    @property
    def steps(self) -> list[Step]:
        """Removals come last, but for those whose place is needed."""
        needed = {self._host.identity(str(path)) for path in self._writes}
        first, last = [], []
        for path, step in self._removals.items():
            if any(self._host.identity(str(each)) in needed for each in (path, *path.parents)):
                first.append(step)
            else:
                last.append(step)
        return [*first, *self._writes.values(), *last]

    def _check(self, change: Change) -> None:
        if objection := self._host.objection(change.path):
            raise _Conflict(objection)
        if change.change == "deleted":
            self._delete(change)
            return
        for name in lineage(change.path):
            if twins := self._spellings[self._host.identity(name)] - {name}:
                raise _Conflict(f"{name!a} and {min(twins)!a} would be one name here")
        path = self.root
        *folders, last = change.path.split("/")
        for name in folders:
            path = self._folder(self._child(path, name), change)
        if change.kind == "folder":
            self._folder(self._child(path, last), change)
        else:
            self._write(self._child(path, last), change)

    def _delete(self, change: Change) -> None:
        path = self.root
        for name in reversed(list(lineage(change.path))):
            path = self._child(path, name.rpartition("/")[2])
            if (found := Stamp.at(path)) is None:
                return
            if found.is_link and name != change.path:
                self._check_deletion_through(name, path, change)
                return
        assert found is not None
        if change.kind == "folder" and not found.is_link:
            # What the user has put in it keeps it there.
            if not found.is_folder or any(child not in self._removals for child in path.iterdir()):
                return
        elif not found.is_link:
            self._check_replaceable(path, found, change)
        self._check_writable(path.parent)
        self._removals[path] = Step(Action.REMOVE, path, change, found)
        self._freed.add(self._host.identity(str(path)))

    def _check_deletion_through(self, name: str, link: Path, change: Change) -> None:
        """The sandbox has a copy where the user has a link, so the run saw a file survive."""
        if name in self._deleted:
            return
        target = self._followed(link).relative_to(self.root).as_posix()
        if composed(target) + change.path.removeprefix(name) not in self._deleted:
            raise _Conflict(f"{name} is a link, so this would delete it from {target} too")

    def _folder(self, path: Path, change: Change) -> Path:
        found = self._found(path)
        if found is None:
            step = self._writes.setdefault(path, Step(Action.MAKE_FOLDER, path, change))
            if step.action is not Action.MAKE_FOLDER:
                raise _Conflict(f"{path.name} is written as a file too")
            self._check_writable(path.parent)
            return path
        path = self._followed(path) if found.is_link else path
        if not path.is_dir():
            raise _Conflict(f"a file named {path.name} is in the way")
        self._check_not_packages(path)
        return path

    def _write(self, path: Path, change: Change) -> None:
        found, known = self._found(path), self._known.get(change.path)
        if found and found.is_link:
            path = self._followed(path)
            found = Stamp.at(path)
        self.places[change.path] = (path, None)
        self._check_was_judged(path, found, change)
        if found is None:
            if known and known.kind == "file" and change.path not in self._deleted:
                raise _Conflict("someone deleted it there")
        elif not found.is_file:
            raise _Conflict("a folder or a special file is in the way")
        elif self._has_arrived(path, found, change):
            self.places[change.path] = (path, found)
            return
        else:
            self._check_replaceable(path, found, change)
        self._check_writable(path.parent)
        step = self._writes.setdefault(path, Step(Action.WRITE, path, change, found))
        if step.action is not Action.WRITE or step.change.sha256 != change.sha256:
            raise _Conflict(f"it is the same file as {step.change.path}, which changed otherwise")

    def _check_was_judged(self, path: Path, found: Stamp | None, change: Change) -> None:
        """The console judged the change by its name, among the files that went up."""
        name = composed(path.relative_to(self.root).as_posix())
        if found and name != composed(change.path) and self._written.get(name) != change.sha256:
            raise _Conflict(f"it is a link to {name}, so write that file by its own name")
        has_stayed = any(each in self._stayed for each in lineage(name))
        if found and has_stayed and change.path not in self._known:
            raise _Conflict("a file that the run did not see is there")
        folder, _, last = name.rpartition("/")
        is_new_package = last.lower() == "__init__.py" and not found
        if is_new_package and (has_stayed or f"{folder}.py" in self._stayed):
            raise _Conflict("Python could load it in place of code that stayed behind")

    def _has_arrived(self, path: Path, found: Stamp, change: Change) -> bool:
        has_mode = self._host.is_windows or bool(found.mode & 0o100) == change.executable
        return has_mode and found.size == change.size and sha256_of(path) == change.sha256

    def _check_replaceable(self, path: Path, found: Stamp, change: Change) -> None:
        known = self._known.get(change.path)
        if known is None:
            raise _Conflict("a file that the run did not see is there")
        if not known.is_in(path, found):
            raise _Conflict("someone else changed it there")
        if not is_writable(path):
            raise _Conflict("it is read-only")

    def _check_writable(self, folder: Path) -> None:
        if folder not in self._writes and not is_writable(folder):
            raise _Conflict(f"the folder {folder.name} is read-only")

    def _check_not_packages(self, folder: Path) -> None:
        # The console never saw it, so it could not know that the host runs what is in it.
        name = composed(folder.relative_to(self.root).as_posix())
        if name not in self._known and holds_packages(folder):
            raise _Conflict(f"{name} holds installed packages, which stay as they are")

    def _followed(self, link: Path) -> Path:
        target = real(link)
        if self.root not in target.parents:
            raise _Conflict(f"{link.name} is a link out of the folder")
        if not target.exists() or target in self._removals:
            raise _Conflict(f"{link.name} is a link to nothing")
        name = composed(target.relative_to(self.root).as_posix())
        # The console judged the link's name, and would have held a hidden path for a person.
        if name not in self._known or "/." in f"/{name}":
            raise _Conflict(f"{link.name} is a link to {name}, which is hidden or stayed behind")
        return target

    def _found(self, path: Path) -> Stamp | None:
        """What is there once the removals are done."""
        is_gone = path.parent in self._writes or self._host.identity(str(path)) in self._freed
        return None if is_gone else Stamp.at(path)

    def _child(self, folder: Path, name: str) -> Path:
        """Spelled as the disk has it, if it has it."""
        if name.isascii() or folder in self._writes or not folder.is_dir():
            return folder / name
        if folder not in self._listings:
            self._listings[folder] = {composed(path.name): path.name for path in folder.iterdir()}
        return folder / self._listings[folder].get(composed(name), name)

    def _spellings_of(self, written: Sequence[str]) -> dict[str, set[str]]:
        """By its identity, each way that a written path, or a folder above one, is spelt."""
        identity = self._host.identity
        spellings = {identity(name): set[str]() for name in _with_folders(written)}
        others = self._known.keys() - self._deleted if written else ()
        for name in _with_folders([*others, *written]):
            if (same := spellings.get(identity(name))) is not None:
                same.add(name)
        return spellings


def _with_folders(paths: Sequence[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return {*paths, *(folder for parent in parents for folder in lineage(parent))}
