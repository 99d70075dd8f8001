"""A manifest in its stored form: a tree of nodes, so that versions share what did not change."""

import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from mayrun_verify.manifests import VERSION, Fetch, entries_in
from sandbox.manifest import EMPTY, Entry, InvalidManifest, Kind, Manifest, Node, Owner, digits_of

# What a process keeps in memory at most. What two versions share is counted twice.
BYTES_KEPT = 128 * 1024 * 1024
VERSIONS_KEPT = 2

Row = dict[str, Any]


@dataclass(frozen=True)
class Tree:
    manifest: Manifest
    stored: dict[str, Any]
    # The hash of `stored`.
    sha256: str
    # The canonical text of each node below the root that is still to be stored, by its hash.
    nodes: dict[str, str]

    @property
    def stored_bytes(self) -> int:
        return sum(len(text.encode()) for text in [_text(self.stored), *self.nodes.values()])


class _Place(NamedTuple):
    """A node in memory holds whole paths, so its hash alone does not name it."""

    sha256: str
    # Empty, or with its last slash.
    folder: str = ""
    # How many times its folder's listing was split above it.
    depth: int = 0


class _Recent:
    """Finds a node by its hash for as long as any manifest has it, and keeps the latest manifests.

    Only a hash finds a node, and a node was checked against that. So this never gives what was
    altered in the database, nor what was erased, whose hashes are gone.
    """

    def __init__(self) -> None:
        self.nodes: WeakValueDictionary[_Place, Node] = WeakValueDictionary()
        self._roots: OrderedDict[Hashable, list[Node]] = OrderedDict()
        self._weight = 0
        self._lock = threading.Lock()

    def keep(self, owner: Hashable, root: Node) -> None:
        with self._lock:
            others = [each for each in self._drop(owner) if each is not root]
            self._roots[owner] = roots = [root, *others][:VERSIONS_KEPT]
            self._weight += _weight_of(roots)
            while self._weight > BYTES_KEPT and len(self._roots) > 1:
                self._drop(next(iter(self._roots)))

    def forget(self) -> None:
        with self._lock:
            self.nodes.clear()
            self._roots.clear()
            self._weight = 0

    def _drop(self, owner: Hashable) -> list[Node]:
        roots = self._roots.pop(owner, [])
        self._weight -= _weight_of(roots)
        return roots


def _weight_of(roots: list[Node]) -> int:
    return sum(root.footprint for root in roots)


recent = _Recent()


def tree_of(manifest: Manifest, stored_already: Manifest | None = None) -> Tree:
    stored, base = root_of(manifest), stored_already or Manifest()
    root_of(base)
    nodes = {node.sha256: _text(_row_of(node)) for node in _not_in(base.root, manifest.root)}
    return Tree(manifest, stored, hash_of(_text(stored)), nodes)


def root_of(manifest: Manifest) -> dict[str, Any]:
    """What a snapshot's row holds. It hashes the nodes that are new."""
    new = [] if manifest.root.sha256 else [(manifest.root, "", 0)]
    for node, folder, depth in new:
        new += [(part, folder, depth + 1) for part in node.parts.values() if not part.sha256]
        new += [(n, f"{folder}{name}/", 0) for name, n in node.folders.items() if not n.sha256]
    for node, folder, depth in reversed(new):
        node.sha256 = hash_of(_text(_row_of(node)))
        recent.nodes[_Place(node.sha256, folder, depth)] = node
    return {"version": VERSION, "root": _row_of(manifest.root)}


def nodes_in(manifest: Manifest, hashes: Collection[str]) -> dict[str, Row]:
    """Answers the `fetch` of another process that was given `root_of(manifest)`."""
    wanted, found, nodes = set(hashes), dict[str, Row](), [manifest.root]
    for node in nodes:
        if node.sha256 in wanted:
            found[node.sha256] = _row_of(node)
            if len(found) == len(wanted):
                break
        nodes += node.below
    return found


def manifest_of(stored: Mapping[str, Any], fetch: Fetch, owner: Hashable = None) -> Manifest:
    """It fetches only the nodes that this process lacks, and keeps them for `owner`'s next call."""
    if stored["version"] != VERSION:
        return Manifest(_entry(row, row["path"]) for row in entries_in(stored, fetch))
    top = _Place(hash_of(_text(stored["root"])))
    root = recent.nodes.get(top) or _load(top, stored["root"], fetch)
    recent.keep(owner, root)
    return Manifest(root)


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _load(top: _Place, root: Row, fetch: Fetch) -> Node:
    nodes: dict[_Place, Node] = {}
    level, rows = {top: root}, dict[_Place, Row]()
    while level:
        rows |= level
        below = [each for place, row in level.items() for each in _named_in(place, row)]
        nodes |= {place: node for place in below if (node := recent.nodes.get(place))}
        lacking = [place for place in below if place not in nodes]
        fetched = fetch({place.sha256 for place in lacking}) if lacking else {}
        level = {place: fetched[place.sha256] for place in lacking}
    for place, row in reversed(rows.items()):
        node = _node_of(place, row, [nodes[each] for each in _named_in(place, row)])
        node.sha256 = place.sha256
        nodes[place] = recent.nodes[place] = node
    return nodes[top]


def _named_in(place: _Place, row: Row) -> Iterator[_Place]:
    for part in row.get("parts", ()):
        yield _Place(part, place.folder, place.depth + 1)
    for entry in row.get("entries", ()):
        if entry["kind"] == Kind.FOLDER:
            yield _Place(entry["node"], f"{place.folder}{entry['name']}/")


def _node_of(place: _Place, row: Row, below: list[Node]) -> Node:
    if "parts" in row:
        node = Node(parts={digits_of(_a_name_in(part))[place.depth]: part for part in below})
    else:
        entries = {e["name"]: _entry(e, place.folder + e["name"]) for e in row["entries"]}
        held = iter(below)
        node = Node(
            {n: (e, next(held) if e.kind is Kind.FOLDER else None) for n, e in entries.items()}
        )
    if len(node.below) != len(below):
        raise InvalidManifest("A workspace manifest was altered: its nodes do not form a tree.")
    return node


def _a_name_in(node: Node) -> str:
    while node.parts:
        node = next(iter(node.parts.values()))
    return next(iter(node.entries), "")


def _entry(row: Row, path: str) -> Entry:
    return Entry(
        path,
        Kind(row["kind"]),
        row.get("executable", False),
        row.get("size", 0),
        row.get("sha256", ""),
        row.get("modified", 0),
        Owner(row.get("owner", Owner.SESSION)),
    )


def _not_in(base: Node, root: Node) -> Iterator[Node]:
    """The nodes below `root` that `base` does not have in the same place."""
    # The third is the whole of the old folder, since its listing may have been split otherwise.
    todo = [(root, base, base)]
    for new, old, folder in todo:
        below = [(part, old.parts.get(digit, EMPTY), folder) for digit, part in new.parts.items()]
        olds = (folder.leaf_for(name).folders.get(name, EMPTY) for name in new.folders)
        below += [(node, was, was) for node, was in zip(new.folders.values(), olds, strict=True)]
        # EMPTY also stands for what `base` lacks.
        changed = [each for each in below if each[1] is EMPTY or each[0].sha256 != each[1].sha256]
        todo += changed
        yield from (node for node, _, _ in changed)


def _row_of(node: Node) -> Row:
    if node.parts:
        return {"parts": [part.sha256 for part in node.parts.values()]}
    return {
        "entries": [
            {"name": name, "kind": "folder", "node": node.folders[name].sha256}
            if entry.kind is Kind.FOLDER
            else {
                "name": name,
                "kind": "file",
                "executable": entry.executable,
                "size": entry.size,
                "sha256": entry.sha256,
                "modified": entry.modified,
                "owner": entry.owner.value,
            }
            for name, entry in node.entries.items()
        ]
    }


def _text(value: Mapping[str, Any]) -> str:
    # With ASCII keys and whole numbers this is RFC 8785's form, and many times quicker to make.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
