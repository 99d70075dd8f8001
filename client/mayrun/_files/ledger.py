"""What the workspace and the user's disk last agreed on, and so what each has changed since."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import IO

from mayrun._errors import MayrunError, logger
from mayrun._files import staging
from mayrun._files.disk import Known, Stamp, real
from mayrun._files.names import Host, composed, is_covered, is_marked, lineage, listed
from mayrun._files.planning import Conflicts, Plan
from mayrun._files.selection import TOOL_CACHES, Reason, Selection, name_of
from mayrun._files.uploads import Left, Scan, Source, Upload
from mayrun._models import Change, Entry

LEFT_NAMED = 3
_UNSENDABLE = (Reason.BROKEN_LINK, Reason.SPECIAL)


@dataclass(frozen=True)
class Agreed:
    """A copy of all in a ledger that another process needs. `Ledger` explains each part."""

    known: dict[str, Known] = field(default_factory=dict)
    outside: dict[str, tuple[Path, Known]] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)
    modes: dict[str, int] = field(default_factory=dict)
    apart: dict[str, str] = field(default_factory=dict)


class Ledger:
    """One session's. It does no HTTP, and only one thread may use it at a time."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.work_dir = selection.work_dir
        self.is_rejoined = False
        self._identity: tuple[int, int] | None = None
        self._known: dict[str, Known] = {}
        # Inputs that have no place in work_dir, as they were sent.
        self._outside: dict[str, tuple[Path, Known]] = {}
        # Inputs at the top of work_dir. They go up even if they would stay behind.
        self._named: set[str] = set()
        # Of files that runs deleted, so that a private one is private again after an undo.
        self._modes: dict[str, int] = {}
        # By path, the hash of what the workspace keeps though work_dir cannot be given it.
        self._apart: dict[str, str] = {}
        self._left: dict[str, Left] = {}
        self._told: set[str] = set()
        # What the last look at work_dir left behind.
        self._stayed: frozenset[str] = frozenset()
        self._last_scan: Scan | None = None

    @property
    def stayed(self) -> frozenset[str]:
        return self._stayed

    @property
    def agreed(self) -> Agreed:
        return Agreed(
            {**self._known}, {**self._outside}, {*self._named}, {**self._modes}, {**self._apart}
        )

    def take_over(self, agreed: Agreed) -> None:
        self._known, self._outside = {**agreed.known}, {**agreed.outside}
        self._modes, self._apart = {**agreed.modes}, {**agreed.apart}
        self._named |= agreed.named

    def first_upload(self) -> Upload:
        """A keyed session's has only the inputs, until it is known that no process came first."""
        with _reading():
            if self.work_dir and not self.work_dir.is_dir():
                self.work_dir.mkdir(parents=True, exist_ok=True)
                logger.warning("work_dir did not exist, so it was created: %s", self.work_dir)
        return self.given(self._selection.inputs) if self._selection.is_keyed else self.everything()

    def everything(self) -> Upload:
        upload = self.next_upload(self._selection.inputs)
        names = [*upload.from_work_dir, *upload.from_outside]
        globs = self._selection.writable
        if idle := [glob for glob in globs if not any(is_covered(name, glob) for name in names)]:
            logger.warning("These in `writable` match nothing that goes up: %s.", listed(idle))
        marks = self._selection.confidential
        if idle := [glob for glob in marks if not any(is_marked(name, [glob]) for name in names)]:
            logger.warning(
                "These in `confidential` match nothing that goes up: %s. Every result waits for a "
                "person all the same.",
                listed(idle),
            )
        return upload

    def given(self, inputs: Sequence[Path]) -> Upload:
        """The inputs alone, with no look at work_dir."""
        with _reading():
            named, given = set(), Scan(self._selection)
            for path in inputs:
                if self._is_in_work_dir(path):
                    named.add(name_of(path))
                else:
                    given.add_input(path)
            given.check(allow_broken_links=False)
        self._left |= given.left
        return Upload({}, given.sources, named=frozenset(named))

    def next_upload(self, inputs: Sequence[Path] = (), refused: Sequence[Change] = ()) -> Upload:
        """The user's edits, with new `inputs`, and what reverses the `refused` changes."""
        return self.edits_with(self.given(inputs), refused)

    def edits_with(self, given: Upload, refused: Sequence[Change] = ()) -> Upload:
        named, inputs = self._named | given.named, dict(given.from_outside)
        with _reading():
            found = self._scan(named)
            for name in sorted(inputs.keys() & found.sources.keys()):
                # Two folders merge, since a run's file in an input's folder comes back to work_dir.
                one, other = found.sources[name], inputs.pop(name)
                if not (one.stamp.is_folder and other.stamp.is_folder):
                    raise MayrunError(
                        f"{one.path} and {other.path} would both be named {name!r}. "
                        "Move or rename one of them."
                    )
            self._left |= found.left
            self._stayed = frozenset(found.left)
            upload = self._differences(self._as_known(found) | self._made_by_runs(found), refused)
        outside = upload.from_outside | inputs
        return replace(upload, from_outside=outside, named=frozenset(named))

    def note_sent(self, upload: Upload, entries: Iterable[Entry]) -> None:
        self._named |= upload.named
        for name in upload.deleted | upload.from_outside.keys():
            self._known.pop(name, None)
        for entry in entries:
            self._apart.pop(entry.path, None)
            known = Known(entry.kind, entry.sha256, entry.executable, None)
            if source := upload.from_outside.get(entry.path):
                self._outside[entry.path] = (source.path, known)
            elif source := upload.from_work_dir.get(entry.path):
                self._known[entry.path] = replace(known, stamp=source.stamp)
                if source.stamp.is_file:
                    self._outside.pop(entry.path, None)

    def report_left(self) -> str:
        """Logs what stayed behind and has not been mentioned yet. Gives the list, or empty."""
        new: dict[Reason, list[str]] = {reason: [] for reason in Reason}
        left, self._left = self._left, {}
        for name in sorted(left.keys() - self._told, key=lambda name: (name.count("/"), name)):
            if name not in self._known or left[name].reason is Reason.BROKEN_LINK:
                new[left[name].reason].append(name)
                self._told.add(name)
        groups = {reason: names for reason, names in new.items() if names}
        told = "; ".join(f"{listed(groups[why], at_most=LEFT_NAMED)} ({why})" for why in groups)
        if told:
            # A bare name in `inputs` would be looked for in the current directory.
            paths = [left[groups[why][0]].path for why in groups if why not in _UNSENDABLE]
            advice = [f"To send one, add its path to `inputs`, as in {str(p)!r}." for p in paths]
            logger.warning("%s", " ".join([f"These stay behind: {told}.", *advice[:1]]))
        return told

    def news(self, changes: Sequence[Change], *, is_whole: bool) -> list[Change]:
        """Those that work_dir lacks. If `is_whole`, `changes` list all of the workspace."""
        written = {(c.path, c.kind): c for c in changes if c.change != "deleted"}
        gone = {(c.path, c.kind) for c in changes if c.change == "deleted"}
        if is_whole:
            gone |= {(name, each.kind) for name, each in self._known.items()} - written.keys()
        for key, change in list(written.items()):
            is_apart = self._apart.get(change.path) == change.sha256
            if is_apart or is_same(change, self._known.get(change.path)):
                del written[key]
            elif change.path in self._outside and is_same(change, self._outside[change.path][1]):
                # An input is as it was sent again, so work_dir needs no copy.
                del written[key]
                gone.add(key)
        gone = self._known_among(gone)
        # Nor does it need an input's folder, unless something is left in that.
        around = {folder for name, _ in gone for folder in lineage(name)}
        gone |= self._known_among((folder, "folder") for folder in around & self._outside.keys())
        deletions = [Change(change="deleted", path=name, kind=kind) for name, kind in gone]
        return [*sorted(deletions, key=lambda c: c.path, reverse=True), *written.values()]

    def plan(self, news: Sequence[Change]) -> Plan:
        """Raises Conflicts."""
        try:
            root = self._root()
        except MayrunError as error:
            raise Conflicts([str(error).rstrip(".")]) from None
        # These are noted but never written, so the next upload clears them from the workspace.
        wanted = [change for change in news if not _is_tool_cache(change.path)]
        return Plan(root, Host.of(root), self._known, self._stayed, wanted)

    def bring_back(self, news: Sequence[Change], plan: Plan, archive: IO[bytes]) -> None:
        """Raises Conflicts, or MayrunError for a damaged archive. Either way nothing changed."""
        stamps = staging.apply(plan.root, plan.steps, archive, self._modes)
        for change in news:
            self._apart.pop(change.path, None)
            if change.change == "deleted":
                known = self._known.pop(change.path)
                if known.stamp and known.stamp.is_file:
                    self._modes[change.path] = known.stamp.mode
                continue
            stamp = None
            if place := plan.places.get(change.path):
                stamp = place[1] or stamps[place[0]]
            self._known[change.path] = Known(change.kind, change.sha256, change.executable, stamp)
            for folder in lineage(change.path):
                self._known.setdefault(folder, Known("folder", "", False, None))

    def _known_among(self, named: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        known = self._known
        return {(name, kind) for name, kind in named if name in known and known[name].kind == kind}

    def _root(self) -> Path:
        assert self.work_dir is not None
        with _reading():
            root = real(self.work_dir)
            found = root.stat()
            identity = (found.st_dev, found.st_ino)
            # An unmounted disk leaves an empty folder, and that is not "everything was deleted".
            if self._identity not in (None, identity) and self._known and not any(root.iterdir()):
                raise MayrunError(f"{root} is now another, empty folder. Put work_dir back.")
        return root

    def _is_in_work_dir(self, path: Path) -> bool:
        with suppress(OSError):
            return bool(self.work_dir and path.samefile(self.work_dir / path.name))
        return False

    def _scan(self, named: set[str]) -> Scan:
        scan = Scan(self._selection, self._last_scan)
        if self.work_dir is None:
            return scan
        root = self._root()
        scan.add_work_dir(named)
        if [path for path in set(scan.journals) if _recovered(root, path)]:
            scan = Scan(self._selection)
            scan.add_work_dir(named)
        # Later on, a run may have deleted a link's target.
        scan.check(allow_broken_links=self.is_rejoined or self._identity is not None)
        found = root.stat()
        self._identity, self._last_scan = (found.st_dev, found.st_ino), scan
        return scan

    def _as_known(self, found: Scan) -> dict[str, Source]:
        """A name that a run wrote decomposed, as from a Mac's archive, keeps that spelling."""
        others = filterfalse(str.isascii, self._known)
        spelt = {composed(name): name for name in others if composed(name) != name}

        def respelt(name: str) -> str:
            start = next((each for each in lineage(name) if each in spelt), "")
            return spelt.get(start, "") + name.removeprefix(start)

        return {respelt(n): each for n, each in found.sources.items()} if spelt else found.sources

    def _made_by_runs(self, found: Scan) -> dict[str, Source]:
        """A run's own `.env` stays in the workspace, until the user writes something in it."""
        kept = {}
        for name in self._known.keys() - found.sources.keys():
            if self.work_dir and any(each in found.left for each in lineage(name)):
                path, known = self.work_dir / name, self._known[name]
                stamp = Stamp.at(path)
                if stamp is None or _is_tool_cache(name):
                    continue
                if stamp.is_folder if known.kind == "folder" else known.is_in(path, stamp):
                    kept[name] = Source(path, stamp)
        return kept

    def _differences(self, sources: dict[str, Source], refused: Sequence[Change]) -> Upload:
        stale = {change.path for change in refused}
        sent = {
            name: source
            for name, source in sources.items()
            if name in stale or not self._is_current(name, source)
        }
        doubted = (self._known.keys() - sources.keys()) | (self._known.keys() & sent.keys())
        held = {(name, self._known[name].kind) for name in doubted}
        written = (change for change in refused if change.change != "deleted")
        held |= {(change.path, change.kind) for change in written if change.path not in self._apart}
        deleted = {name for name, kind in held if name not in sources or sources[name].kind != kind}
        # Where work_dir has no copy of an input any more, the input itself counts again.
        inputs = {
            name: Source(path, Stamp.of(path.stat()))
            for name in (deleted | stale) & self._outside.keys()
            if name not in sources and (path := self._outside[name][0]).exists()
        }
        return Upload(sent, inputs, frozenset(deleted))

    def _is_current(self, name: str, source: Source) -> bool:
        known, stamp = self._known.get(name), source.stamp
        # A scan gives the very same stamp for a file that has not changed.
        if known and known.stamp is stamp and known.kind == "file" and not stamp.is_fresh:
            return True
        if known is None or known.kind != source.kind:
            return False
        if stamp.is_folder:
            return True
        if not (stamp.looks_like(known.stamp) and known.is_in(source.path, stamp)):
            return False
        self._known[name] = replace(known, stamp=stamp)
        return True


def is_same(change: Change, known: Known | None) -> bool:
    return known is not None and (
        (change.kind, change.sha256, change.executable)
        == (known.kind, known.sha256, known.executable)
    )


def _is_tool_cache(name: str) -> bool:
    return not TOOL_CACHES.isdisjoint(name.split("/"))


def _recovered(root: Path, journal: Path) -> bool:
    try:
        was_recovered = staging.recover(root, journal)
    except FileNotFoundError:  # Its session has just finished.
        return False
    except Conflicts as error:
        raise MayrunError(f"Changes to {root} were cut off, and {error}.") from None
    if was_recovered:
        logger.warning("Changes to %s were cut off earlier. None is left half done.", root)
    return was_recovered


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MayrunError(f"{error.filename} cannot be used: {error.strerror}.") from None
