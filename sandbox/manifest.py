"""A workspace as a value: which paths exist, and the hash of each file."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Any, Self, TypeVar, cast

MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255
# The largest whole number that every reader of JSON holds exactly. It is in the year 2255.
MAX_TIME = 2**53 - 1
# A larger folder is split by the hashes of its names, so that one change makes one small part anew.
ENTRIES_A_NODE = 64
# A search asks one set about all below a node that has no more than this.
_ENTRIES_A_SET = 1024
# About what each takes in memory, without its paths.
_NODE_BYTES, _ENTRY_BYTES = 700, 450


class InvalidManifest(ValueError):
    """A path, or a set of paths, that no workspace may hold."""


class Kind(StrEnum):
    FILE = "file"
    FOLDER = "folder"


class Owner(StrEnum):
    """Whose a file is. The console decides that, and a sandbox has no say."""

    SESSION = "session"
    USER = "user"
    # The user's, who has said that the task is meant to change it.
    WRITABLE = "writable"


@dataclass(frozen=True)
class Entry:
    path: str
    kind: Kind = Kind.FILE
    executable: bool = False
    size: int = 0
    sha256: str = ""
    # When a file was last written, in microseconds since 1970. 0 if that is not known.
    modified: int = 0
    owner: Owner = Owner.SESSION

    @property
    def content(self) -> tuple[Kind, bool, int, str]:
        """A file has changed when this has. A new time alone is no change."""
        return self.kind, self.executable, self.size, self.sha256


class ChangeKind(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    DELETED = "deleted"


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    entry: Entry
    # What was at that path. For a deletion it is `entry` itself.
    before: Entry | None = None


Test = Callable[[Entry], object]
# An entry and, for a folder, what is in it.
_Item = tuple[Entry, "Node | None"]
_T = TypeVar("_T")
_BY_PATH, _BY_HASH = attrgetter("path"), attrgetter("sha256")


class Node:
    """A folder's listing or, if that is long, its parts. It never changes, so versions share it.

    Paths can be hundreds of folders deep, so nothing here recurses from one folder to the next.
    """

    __slots__ = (
        *("entries", "folders", "parts", "width", "count", "file_count", "size", "largest"),
        *("footprint", "sha256", "memo", "__weakref__"),
    )

    def __init__(
        self, items: Mapping[str, _Item] | None = None, parts: Mapping[str, "Node"] | None = None
    ) -> None:
        named = sorted(items.items()) if items else []
        self.entries = {name: entry for name, (entry, _) in named}
        self.folders = {name: node for name, (_, node) in named if node}
        # By a digit of each name's hash.
        self.parts = dict(sorted(parts.items())) if parts else {}
        below, sizes = self.below, [entry.size for entry in self.entries.values()]
        # How many names of its own folder it holds.
        self.width: int = len(sizes) + sum(part.width for part in self.parts.values())
        self.count: int = len(sizes) + sum(node.count for node in below)
        self.file_count: int = len(sizes) - len(self.folders) + sum(n.file_count for n in below)
        self.size: int = sum(sizes) + sum(node.size for node in below)
        self.largest: int = max([0, *sizes, *(node.largest for node in below)])
        paths = sum(sys.getsizeof(entry.path) for entry in self.entries.values())
        own = _NODE_BYTES + len(sizes) * _ENTRY_BYTES + paths
        # The memory that it takes, with all below it.
        self.footprint: int = own + sum(node.footprint for node in below)
        # Of its stored form, once that has been read or made.
        self.sha256 = ""
        self.memo: dict[Hashable, Any] = {}

    @property
    def below(self) -> Collection["Node"]:
        return (self.parts or self.folders).values()

    def is_known_as(self, other: "Node") -> bool:
        return self is other or self.sha256 == other.sha256 != ""

    def leaf_for(self, name: str) -> "Node":
        node = self
        for digit in digits_of(name) if self.parts else ():
            if not (node := node.parts.get(digit, EMPTY)).parts:
                break
        return node

    def items(self) -> dict[str, _Item]:
        if self.parts:
            return {name: it for part in self.parts.values() for name, it in part.items().items()}
        return {name: (entry, self.folders.get(name)) for name, entry in self.entries.items()}

    def edited(self, edits: Mapping[str, _Item | None], depth: int = 0) -> "Node":
        """The same names always give the same shape, whatever edits led to them."""
        if not self.parts:
            items = {name: item for name, item in (self.items() | dict(edits)).items() if item}
            if len(items) <= ENTRIES_A_NODE:
                return Node(items) if items else EMPTY
            edits = items
        by_digit: defaultdict[str, dict[str, _Item | None]] = defaultdict(dict)
        for name, item in edits.items():
            by_digit[digits_of(name)[depth]][name] = item
        parts = dict(self.parts)
        for digit, some in by_digit.items():
            parts[digit] = parts.get(digit, EMPTY).edited(some, depth + 1)
        node = Node(parts={digit: part for digit, part in parts.items() if part.width})
        return node if node.width > ENTRIES_A_NODE else EMPTY.edited(node.items())

    def walk(self, enters: Callable[["Node"], object] = bool) -> list["Node"]:
        """Each node comes before those below it."""
        nodes = [self] if enters(self) else []
        for node in nodes:
            if below := node.parts or node.folders:
                nodes += filter(enters, below.values())
        return nodes

    def summed(self, key: Hashable, join: Callable[[list[Entry], list[_T]], _T]) -> _T:
        """`join` takes a node's own files and the answers from below. It is asked once a node."""
        for node in reversed(self.walk(lambda node: key not in node.memo)):
            files = [entry for entry in node.entries.values() if entry.kind is Kind.FILE]
            node.memo[key] = join(files, [each.memo[key] for each in node.below])
        return cast(_T, self.memo[key])


EMPTY = Node()


def digits_of(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()


class Manifest:
    """Whatever gives or compares only some entries costs by those, and not by all."""

    __slots__ = ("root",)

    def __init__(self, entries: Iterable[Entry] | Node = EMPTY) -> None:
        """It trusts the entries' paths."""
        self.root = entries if isinstance(entries, Node) else _with_changes(EMPTY, entries, ())

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        """Check entries, and add the folders that they imply."""
        by_path: dict[str, Entry] = {}
        for entry in entries:
            check_path(entry.path)
            if by_path.setdefault(entry.path, entry) != entry:
                raise InvalidManifest(f"Two different files are named {entry.path!r}.")
        return cls(by_path.values())

    def with_changes(self, put: Iterable[Entry] = (), gone: Iterable[str] = ()) -> "Manifest":
        """A folder that is gone, or that a file replaces, takes along all that was in it."""
        put = list(put)
        for entry in put:
            check_path(entry.path)
        return Manifest(_with_changes(self.root, put, gone))

    def with_entries(self, edits: Mapping[str, Entry | None]) -> "Manifest":
        """Only those paths change. So a folder that still holds something stays, and is no file."""
        put = [entry for entry in edits.values() if entry]
        emptied = {
            path
            for path, entry in edits.items()
            if (old := self.get(path)) and old.kind is Kind.FOLDER
            if entry is None or entry.kind is Kind.FILE
        }
        tops = (path for path in emptied if path.rpartition("/")[0] not in emptied)
        inside = (entry.path for top in tops for entry in self.under(top))
        staying = [*(path for path in inside if path not in edits), *(e.path for e in put)]
        needed = emptied & _folders_above(staying)
        if clashes := [path for path in needed if edits[path]]:
            raise InvalidManifest(f"{min(clashes)!r} is both a file and a folder.")
        return self.with_changes(put, {path for path in edits if not edits[path]} - needed)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Manifest):
            return NotImplemented
        return self.count == other.count and not any(_differences(other.root, self.root))

    def __hash__(self) -> int:
        return hash((self.count, self.size))

    def __repr__(self) -> str:
        return f"Manifest({self.entries!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Manifest, (self.entries,)

    @property
    def count(self) -> int:
        """Of files and folders."""
        return self.root.count

    @property
    def file_count(self) -> int:
        return self.root.file_count

    @property
    def size(self) -> int:
        return self.root.size

    @property
    def largest(self) -> int:
        return self.root.largest

    @property
    def entries(self) -> tuple[Entry, ...]:
        """All of them, in the order of their paths."""
        return self._once("entries", lambda: _all_in(self.root))

    @property
    def files(self) -> tuple[Entry, ...]:
        return self._once("files", lambda: (e for e in self.entries if e.kind is Kind.FILE))

    def get(self, path: str) -> Entry | None:
        folder, slash, name = path.rpartition("/")
        return (self._folder(folder) if slash else self.root).leaf_for(name).entries.get(name)

    def under(self, folder: str) -> tuple[Entry, ...]:
        """All that is in the folder, however deep. The top folder's path is empty."""
        return tuple(_all_in(self._folder(folder))) if folder else self.entries

    def select(self, test: Test) -> tuple[Entry, ...]:
        """The files that pass. Answers are remembered by `test`, so do not make one for a call."""

        def join(files: list[Entry], below: list[Any]) -> Any:
            passed, others = tuple(filter(test, files)), tuple(filter(None, below))
            return (passed, others) if passed or others else None

        def gather() -> list[Entry]:
            found = list(filter(None, [self.root.summed(test, join)]))
            for _, others in found:
                found += others
            return sorted(chain.from_iterable(passed for passed, _ in found), key=_BY_PATH)

        return self._once(("sorted", test), gather)

    def first(self, test: Test, count: int) -> tuple[Entry, ...]:
        """The start of what `select` gives."""

        def join(files: list[Entry], below: list[tuple[Entry, ...]]) -> tuple[Entry, ...]:
            passed = chain(islice(filter(test, files), count), *below)
            return tuple(sorted(passed, key=_BY_PATH)[:count])

        return self.root.summed((test, count), join)

    def find(self, key: Callable[[Entry], str], values: Iterable[str]) -> list[Entry]:
        """The files whose key is one of these, in no order. Keys are remembered, as by `select`."""
        wanted, found = set(values), list[Entry]()
        nodes = [self.root] if wanted else []
        for node in nodes:
            is_small = node.count <= _ENTRIES_A_SET
            if (keys := node.memo.get(("keys", key))) is None:
                held = _all_in(node) if is_small else node.entries.values()
                keys = node.memo["keys", key] = frozenset(map(key, held))
            if not wanted.isdisjoint(keys):
                held = _all_in(node) if is_small else node.entries.values()
                found += (entry for entry in held if key(entry) in wanted)
            if not is_small:
                nodes += node.below
        return [entry for entry in found if entry.kind is Kind.FILE]

    def with_contents(self, hashes: Iterable[str]) -> list[Entry]:
        return self.find(_BY_HASH, hashes)

    def differences(self, before: "Manifest") -> list[tuple[Entry | None, Entry | None]]:
        """What was and what is at each path that differs, if only in its time or its owner."""
        found = sorted(_differences(before.root, self.root), key=itemgetter(0))
        return [(old, new) for _, old, new in found]

    def changes_since(self, before: "Manifest") -> tuple[Change, ...]:
        """Deletions come first, deepest first, so the changes can be applied in order."""
        deleted, written = [], []
        for old, new in self.differences(before):
            if old and new and old.kind is new.kind:
                if old.content != new.content:
                    written.append(Change(ChangeKind.CHANGED, new, old))
                continue
            if old:
                deleted.append(Change(ChangeKind.DELETED, old, old))
            if new:
                written.append(Change(ChangeKind.NEW, new))
        return (*reversed(deleted), *written)

    def _folder(self, path: str) -> Node:
        node = self.root
        for name in path.split("/"):
            node = node.leaf_for(name).folders.get(name, EMPTY)
        return node

    def _once(self, key: Hashable, make: Callable[[], Iterable[Entry]]) -> tuple[Entry, ...]:
        if key not in self.root.memo:
            self.root.memo[key] = tuple(make())
        return cast(tuple[Entry, ...], self.root.memo[key])


def _all_in(top: Node) -> list[Entry]:
    return sorted(chain.from_iterable(node.entries.values() for node in top.walk()), key=_BY_PATH)


def _differences(before: Node, after: Node) -> Iterator[tuple[str, Entry | None, Entry | None]]:
    pairs = [(before, after)]
    while pairs:
        old, new = pairs.pop()
        if old.is_known_as(new):
            continue
        if old.parts and new.parts:
            digits = old.parts.keys() | new.parts.keys()
            pairs += [(old.parts.get(d, EMPTY), new.parts.get(d, EMPTY)) for d in digits]
            continue
        were, are = old.items(), new.items()
        for name in were.keys() | are.keys():
            (was, held), (now, holds) = were.get(name, (None, None)), are.get(name, (None, None))
            if was is not now and was != now and (either := now or was):
                yield either.path, was, now
            if held is not holds:
                pairs.append((held or EMPTY, holds or EMPTY))


def _with_changes(root: Node, put: Iterable[Entry], gone: Iterable[str]) -> Node:
    written, removed = {entry.path: entry for entry in put}, set(gone)
    filled, touched = _folders_above(written), _folders_above(removed)
    # Downwards: what is left of each folder in which something changes.
    nodes = {"": root}
    for path in sorted(filled | touched | {p for p, e in written.items() if e.kind is Kind.FOLDER}):
        folder, _, name = path.rpartition("/")
        leaf = EMPTY if path in removed else nodes.get(folder, EMPTY).leaf_for(name)
        entry = written.get(path) or leaf.entries.get(name)
        if entry and entry.kind is Kind.FILE:
            if path in filled:
                raise InvalidManifest(f"{path!r} is both a file and a folder.")
        elif entry or path in filled:
            written[path] = entry or Entry(path, Kind.FOLDER)
            nodes[path] = leaf.folders.get(name, EMPTY)
    edits: defaultdict[str, dict[str, _Item | None]] = defaultdict(dict)
    for path in removed.union(written):
        folder, _, name = path.rpartition("/")
        edits[folder][name] = (written[path], None) if path in written else None
    # Upwards: each folder's new node goes into the folder above.
    for path in sorted(nodes.keys() - {""}, reverse=True):
        folder, _, name = path.rpartition("/")
        node = nodes[path].edited(edits[path]) if path in edits else nodes[path]
        edits[folder][name] = written[path], node
    return root.edited(edits[""]) if "" in edits else root


def _folders_above(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def check_path(path: str) -> None:
    """Accept only a relative, normal path that stays inside the workspace."""
    try:
        encoded = path.encode()
    except UnicodeEncodeError:
        raise InvalidManifest(f"The file name {path!r} is not valid UTF-8.") from None
    names = encoded.split(b"/")
    if len(encoded) > MAX_PATH_BYTES or any(len(name) > MAX_NAME_BYTES for name in names):
        raise InvalidManifest(
            f"The path {path[:60]!r}… is too long. The limits are {MAX_PATH_BYTES} bytes "
            f"for a path and {MAX_NAME_BYTES} for a name."
        )
    if b"\0" in encoded or any(name in (b"", b".", b"..") for name in names):
        raise InvalidManifest(f"{path!r} is not a plain path inside the workspace.")
