"""Judges each path that the code touches, and remembers what it has read and made."""

import glob
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property, partial
from itertools import product

from approvals.policy import patterns
from approvals.policy.common import places
from approvals.policy.common.harms import Deed, Victims, listed
from approvals.policy.common.pickles import Pickles
from approvals.policy.common.report import Report, TooComplex
from approvals.policy.findings import Category, Finding, Harm, Lack, Missing, Workspace
from approvals.policy.patterns import DATA, NAME, OPAQUE, UNUSED, Glob, quote
from sandbox.manifest import Entry, Kind, Manifest, Owner


class Access(Enum):
    LOOK = auto()  # list it, ask its size, or make it as a folder
    READ = auto()
    WRITE = auto()
    APPEND = auto()
    UPDATE = auto()  # change a file that must already exist


_MAX_FOLDERS = 8
_BEFORE_THE_CODE = -1
_STREAMS = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"}
_TOP = frozenset({"."})
_NORMAL = re.compile(rf"(?:[\w{NAME}][\w.{NAME}-]*+/?)++(?<!/)")  # needs no normalising
_ELSEWHERE = re.compile(r"\w{2,10}://|/(?!tmp/|workspace/)\w+/|\.\./|~/")
_SOUGHT_SECRET = re.compile(r"\.(env|pem|key)\b|id_rsa|credential|secret")
_RUNS_BY_ITSELF = re.compile(
    r"(^|/)((site|user)customize\.py|[^/]+\.(pth|pyc|so)|\.(bashrc|bash_profile|profile|zshrc)"
    r"|matplotlibrc|pip\.conf)$"
)
_ENDS_OF_THOSE = (".py", ".pth", ".pyc", ".so", "rc", "profile", ".conf", "\n")  # a fast first look


def _is_secret(entry: Entry) -> bool:
    return places.is_secret(entry.path)


class Files:
    def __init__(self, report: Report, workspace: Workspace | None, *, has_walls: bool) -> None:
        """With no workspace, an input is whatever the code reads without having made it."""
        self.report, self.has_walls = report, has_walls
        self.folders = _TOP  # every folder that may be the current one
        self.statement = 1  # counts the statements read
        # Findings that stand unless the code goes on to write the path, by path.
        self.unless_written: dict[str, list[Finding]] = {}
        self.tables: set[tuple[str, str]] = set()  # each one created, with its database
        self.times_written: defaultdict[str, int] = defaultdict(int)
        self._inputs = workspace.inputs if workspace else None
        self._existing = workspace.manifest if workspace else Manifest()
        # What each pattern was last made from. A pattern itself is too rough to name files by.
        self._globs: dict[str, Glob | None] = {}
        self._names_elsewhere = False
        self._read: set[str] = set()
        self._listed: set[str] = set()
        self._made: dict[str, int] = {}
        self._written: set[str] = set()
        self._folders_made = {".", "/tmp"}
        # Patterns that were made from more than one glob, and so stand for whatever they match.
        self._mixed: set[str] = set()
        self._pickles = Pickles(report, workspace)

    def touch(self, pattern: str, access: Access, deed: Deed | None = None) -> None:
        """`deed` words a write more exactly than its access does."""
        if self.has_walls and access in (Access.LOOK, Access.READ) and places.is_font(pattern):
            return
        for path in self.resolve(pattern):
            if access is Access.READ:
                self._check_secrets(path)
                made = self._made.get(path)
                # A file opened for writing in the statement that reads it is emptied, not made.
                is_emptied = made in (self.statement, _BEFORE_THE_CODE)
                if is_emptied or made is None:
                    self._read.add(path)
                if is_emptied:
                    self._write(path, access)
            elif access is not Access.LOOK:
                if access is Access.UPDATE and path not in self._made:
                    self._read.add(path)
                self._write(path, access, deed)
            elif NAME in path:
                self._listed.add(path)

    def note_text(self, text: str) -> None:
        if _ELSEWHERE.match(text):
            self._names_elsewhere = True

    def check_search(self, wanted: Iterable[str]) -> None:
        """Names that the code picks out of a folder's listing."""
        for text in filter(_SOUGHT_SECRET.search, wanted):
            message = f"Looks for files named like {quote(text)}, which may hold secrets."
            self.report.flag(Category.ENVIRONMENT, message)

    def change_existing(self, pattern: str, deed: Deed) -> None:
        """A change to something in the file that this code did not put there."""
        for path in self.resolve(pattern):
            self._read.add(path)
            self._write(path, Access.UPDATE, deed)

    def destroy(self, targets: Iterable[str], deed: Deed, *, whole_folder: bool = False) -> None:
        paths = self._locate(targets)
        if not self._are_own(paths, whole_folder=whole_folder):
            self.report.add(self.finding(deed, paths, whole_folder=whole_folder))
        elif deed.harm & ~Harm.PERMISSIONS:
            self._written.update(paths)

    def move(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        deed: Deed = Deed.MOVE,
        *,
        replaces: bool = True,
    ) -> None:
        """Each target is a new name, or a folder to move into."""
        moved, targets = self._locate(sources), sorted(targets)
        self.report.spend(len(moved) * len(targets))
        within = [f"{target}/{posixpath.basename(path)}" for target in targets for path in moved]
        arrivals = self._locate([*targets, *within])
        landings = list(filter(patterns.is_known, arrivals))
        replaced = [path for path in landings if replaces and self._is_input(path)]
        if replaced:
            self.report.add(self.finding(Deed.OVERWRITE, replaced))
        victims = self._victims(moved, whole_folder=True)
        unsure = [path for path in arrivals if not patterns.is_known(path)]
        is_own = targets and not replaced and self._are_own(moved, whole_folder=True)
        if is_own and all(self._is_own(path, whole_folder=False) for path in unsure):
            for source, target in product(moved, targets):
                self._land(source, target, replaces=replaces)
            return
        self._pickles.note_foreign(arrivals)
        if victims.inputs or not replaced:
            is_plain = deed is Deed.MOVE and len(targets) == 1 and patterns.is_known(targets[0])
            self.report.add(self._worded(deed, victims, targets[0] if is_plain else ""))
        self._written.update(landings)

    def note_pickled(self, pattern: str) -> None:
        self._pickles.note_saved(self._locate([pattern]))

    def is_own_pickle(self, pattern: str) -> bool:
        """Whether only the session's own objects can be in it, and no copy of an upload."""
        paths = self._locate([pattern])
        return self._are_own(paths, whole_folder=False) and not self._pickles.may_be_foreign(paths)

    def make_folder(self, pattern: str) -> None:
        self._folders_made.update(self._locate([pattern]))

    def enter(self, folders: frozenset[str]) -> None:
        """A shell goes on after a `cd` that fails, in the folder where it was."""
        if all(map(self._is_surely_a_folder, folders)):
            self.folders = frozenset()
        self.may_be_in(folders)

    def finding(self, deed: Deed, paths: Iterable[str], *, whole_folder: bool = False) -> Finding:
        """Takes resolved paths."""
        return self._worded(deed, self._victims(paths, whole_folder=whole_folder))

    def note_existing(self, pattern: str) -> None:
        """Whatever a shell glob matches was there before."""
        for here in self.folders:
            self._listed.add(posixpath.normpath(f"{here}/{pattern}"))

    def note_origin(self, pattern: str, origin: Glob | None) -> None:
        """None is for names that are picked at run time, as from a folder's listing."""
        if not self._existing.file_count or NAME not in pattern:
            return
        for here in self.folders:
            text = (
                places.normalise(posixpath.join(glob.escape(here), origin.text)) if origin else DATA
            )
            exact = origin._replace(text=text) if origin and patterns.is_known(text) else None
            path = places.normalise(posixpath.join(here, pattern))
            if self._globs.get(path, exact) != exact:
                self._mixed.add(path)
            self._globs[path] = exact

    def check_folder(self, pattern: str) -> None:
        """Everything in it is read."""
        for path in self._locate([pattern]):
            self._check_secrets(path)

    def resolve(self, pattern: str, *, to_run: bool = False) -> list[str]:
        """The workspace paths that a pattern may mean. Any other meaning is flagged."""
        self.report.spend(4 * len(self.folders) + len(pattern) // 20)
        if pattern in _STREAMS:
            return []
        is_normal = self.folders == _TOP and _NORMAL.fullmatch(pattern)
        if is_normal and not places.is_secret(pattern):
            return [pattern]
        if is_normal or places.is_elsewhere(pattern):
            paths = {pattern}
        else:
            paths = {places.normalise(posixpath.join(here, pattern)) for here in self.folders}
        unknown = OPAQUE in pattern
        if DATA in pattern and not unknown:
            relative = places.normalise(pattern)
            # Text that analysis lost sight of may be the address or folder that the code spelt out.
            is_suspect = self._names_elsewhere and relative.startswith(DATA)
            unknown = is_suspect or places.starts_unknown(relative)
        return [path for path in sorted(paths) if self._is_ordinary(path, unknown, to_run)]

    def may_be_in(self, folders: Iterable[str]) -> None:
        self.folders = self.folders.union(folders)
        if len(self.folders) > _MAX_FOLDERS:
            raise TooComplex

    def copy(self, source: str, target: str, *, whole_folder: bool = False) -> None:
        self.touch(source, Access.READ)
        self.touch(target, Access.WRITE)
        self._pickles.note_foreign(self._locate([target, f"{target}/{DATA}"]))
        within = [] if posixpath.splitext(target)[1] else [posixpath.basename(source)]
        for name in [*within, NAME] if whole_folder else within:
            # The source decides these names, whatever a glob has matched in the target.
            self.note_origin(posixpath.join(target, name), None)
            self.touch(posixpath.join(target, name), Access.WRITE)

    def unpack_into(self, folder: str) -> None:
        """An archive decides its own file names, so no script there can be trusted afterwards."""
        unpacked = [posixpath.normpath(posixpath.join(path, DATA)) for path in self.resolve(folder)]
        self._written.update(unpacked)
        self._pickles.note_foreign(unpacked)

    def save_block(self, pattern: str) -> str | None:
        """A `# filename:` comment is a write whose content is known. Gives the path."""
        self.touch(pattern, Access.WRITE)
        for path in self.resolve(pattern):
            self._written.discard(path)
            self._made[path] = 0 if path.endswith((".py", ".sh")) else _BEFORE_THE_CODE
            return path
        return None

    def distrust(self, path: str) -> None:
        self._written.add(path)

    def may_have_written(self, path: str) -> bool:
        self.report.spend(len(self._written))
        return any(
            written == path or (not patterns.is_known(written) and patterns.matches(written, path))
            for written in self._written
        )

    def footprint(self) -> object:
        """Differs whenever reading the same code again could find something new."""
        return self.folders, len(self._written)

    def may_be_input(self, path: str) -> bool:
        return path not in self._made if self._inputs is None else self._is_input(path)

    def _is_ordinary(self, path: str, unknown: bool, to_run: bool) -> bool:
        flag = partial(self.report.flag, runs_unread=to_run)
        if places.REMOTE.match(path) and not path.startswith("file:"):
            flag(Category.NETWORK, f"Connects to {quote(path)}.")
        elif places.is_secret(path):
            flag(Category.ENVIRONMENT, f"Uses {quote(path)}, which may hold secrets.")
        elif places.is_outside(path, has_walls=self.has_walls):
            habit = self.has_walls and OPAQUE not in path and places.FROM_HABIT.match(path)
            message = f"Uses {quote(path)}, which is outside the workspace."
            with self.report.for_want_of(Lack(Missing.FOLDER, habit[0]) if habit else None):
                flag(Category.OUTSIDE_WORKSPACE, message)
        elif unknown:
            flag(Category.UNRECOGNISED, "Uses a path that is only known at run time.")
        else:
            return UNUSED not in path
        return False

    def _are_own(self, paths: Sequence[str], *, whole_folder: bool) -> bool:
        """Whether the paths can mean nothing but scratch files, and what the session has made."""
        return bool(paths) and all(self._is_own(path, whole_folder=whole_folder) for path in paths)

    def _is_own(self, path: str, *, whole_folder: bool) -> bool:
        if (
            OPAQUE in path
            or places.REMOTE.match(path)
            or places.is_outside(path, has_walls=self.has_walls)
        ):
            return False
        if places.SCRATCH.match(path) or UNUSED in path:
            return True
        if places.starts_unknown(path):
            return False
        if self._inputs is None:
            return path in self._made and not self._is_input(path)
        if patterns.is_known(path) or (self._globs.get(path) and path not in self._mixed):
            found = self._files_at(path, whole_folder=whole_folder)
            return not any(map(self._is_users, found))
        self.report.spend(len(self._uploads))
        within = [path, *[f"{path}/{NAME}"] * whole_folder]
        return not any(patterns.matches(each, file) for each in within for file in self._uploads)

    def _land(self, source: str, target: str, *, replaces: bool) -> None:
        """The session's own file or folder arrives, under that name or inside that folder."""
        is_vouched = not self._pickles.may_be_foreign([source, f"{source}/{DATA}"])
        for path in self.resolve(target):
            inside = places.normalise(posixpath.join(path, posixpath.basename(source)))
            for landing in (path, inside):
                if replaces or not self._is_input(landing):
                    self._write(landing, Access.WRITE)
                self._written.add(f"{landing}/{DATA}")
                if is_vouched:
                    self._pickles.note_saved([landing])
                else:
                    self._pickles.note_foreign([landing, f"{landing}/{DATA}"])

    @cached_property
    def _uploads(self) -> list[str]:
        files = self._existing.files
        return [e.path for e in files if e.owner is not Owner.SESSION or self._is_input(e.path)]

    def _is_surely_a_folder(self, path: str) -> bool:
        is_there = self._inputs is None or path in self._folders_made or NAME in path
        return is_there or bool(patterns.inside(self._paths, path))

    def _owner_of(self, path: str) -> Owner | None:
        entry = self._existing.get(path)
        return entry.owner if entry and entry.kind is Kind.FILE else None

    @cached_property
    def _paths(self) -> list[str]:
        return [entry.path for entry in self._existing.files]

    @cached_property
    def _secrets(self) -> list[str]:
        return [entry.path for entry in self._existing.select(_is_secret)]

    def _check_secrets(self, path: str) -> None:
        """Reading a folder, or whatever a glob matches, reads the secrets among that."""
        if not self._secrets:
            return
        found: Sequence[str] = ()
        if NAME in path:
            self.report.spend(len(self._secrets))
            found = [
                secret
                for secret in self._secrets
                if patterns.matches(path, secret) or patterns.matches(f"{path}/{NAME}", secret)
            ]
        elif patterns.is_known(path):
            found = patterns.inside(self._secrets, path)
        if found:
            message = f"May read {listed(found)}, which may hold secrets."
            self.report.flag(Category.ENVIRONMENT, message)

    def _locate(self, given: Iterable[str]) -> list[str]:
        """Like `resolve`, with no findings."""
        paths = [
            pattern
            if places.is_elsewhere(pattern)
            else places.normalise(posixpath.join(here, pattern))
            for pattern in given
            if pattern
            for here in self.folders
        ]
        self.report.spend(sum(1 + len(path) // 20 for path in paths))
        return sorted(set(paths))

    def _victims(self, paths: Iterable[str], *, whole_folder: bool) -> Victims:
        victims = Victims()
        for path in paths:
            found = self._files_at(path, whole_folder=whole_folder)
            if not found:
                origin = self._globs.get(path)
                victims.others.add(origin.text if origin else path)
            elif list(found) != [path] or len(self.folders) > 1:
                victims.is_certain = False
            for file in found:
                (victims.inputs if self._is_users(file) else victims.own).add(file)
        if len(self.folders) > 1 and (victims.inputs or victims.own):
            # The same names in the folders that the code is probably not in.
            victims.others = {path for path in victims.others if not patterns.is_known(path)}
        return victims

    def _files_at(self, path: str, *, whole_folder: bool) -> Sequence[str]:
        if origin := self._globs.get(path):
            candidates = origin.candidates(self._paths)
            self.report.spend(len(candidates) * (2 + origin.text.count("/")) // 4)
            return [each for each in candidates if origin.matches(each, whole_folder=whole_folder)]
        if not patterns.is_known(path):
            return ()
        if self._owner_of(path) or path in self._made or self._is_input(path):
            return [path]
        is_there = whole_folder and (path == "." or self._existing.get(path))
        found = patterns.inside(self._paths, path) if is_there else ()
        self.report.spend(len(found) // 4)
        return found

    def _is_users(self, path: str) -> bool:
        return self._is_input(path) or self._owner_of(path) not in (None, Owner.SESSION)

    def _worded(self, deed: Deed, victims: Victims, destination: str = "") -> Finding:
        finding = self.report.finding(Category.DESTRUCTIVE, victims.sentence(deed, destination))
        covered = victims.covered if deed.harm else ()
        return replace(finding, paths=covered, harm=deed.harm) if covered else finding

    def _write(self, path: str, access: Access, deed: Deed | None = None) -> None:
        if path.endswith(_ENDS_OF_THOSE) and _RUNS_BY_ITSELF.search(path[-300:]):
            message = f"Writes {quote(path)}, which programs load without being asked."
            self.report.flag(Category.DYNAMIC_CODE, message)
        if self._is_input(path):
            deed = deed or (Deed.OVERWRITE if access is Access.WRITE else Deed.CHANGE)
            victims = self._victims([path], whole_folder=False)
            victims.is_certain &= bool(victims.inputs)
            self.report.add(self._worded(deed, victims))
        elif access is Access.WRITE:
            self._made.setdefault(path, self.statement)
        self._written.add(path)
        self._pickles.note_written(path)
        self.times_written[path] += 1
        self.unless_written.pop(path, None)

    def _is_input(self, path: str) -> bool:
        if self._inputs is None and (path in self._read or path in self._listed):
            return True
        inputs = self._read if self._inputs is None else self._inputs
        if patterns.is_known(path):
            return path in inputs
        # `f"{region}.csv"` could equal any CSV's name. It counts only if it was read as well.
        if DATA in path and path not in self._read:
            return False
        self.report.spend(len(inputs))
        return any(patterns.is_known(name) and patterns.matches(path, name) for name in inputs)
