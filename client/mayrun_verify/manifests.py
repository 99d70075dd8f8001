"""Reads a stored list of files, in either version. docs/reference/receipts.md describes them."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

VERSION = 2

# Takes hashes of nodes, and gives those nodes by hash.
Fetch = Callable[[Collection[str]], Mapping[str, Any]]
# Each node with its folder, which is empty or has its last slash.
_Level = list[tuple[str, Mapping[str, Any]]]


def entries_in(
    manifest: Mapping[str, Any], fetch: Fetch, besides: Mapping[str, Any] | None = None
) -> Iterator[dict[str, Any]]:
    """Each file and folder with its whole `path`, in no order. It fetches once for each level.

    It skips each node that the manifest `besides` has in the same place.
    """
    if manifest["version"] == 1:
        yield from manifest["entries"]
        return
    if manifest["version"] != VERSION:
        raise ValueError(f"Manifest version {manifest['version']} needs a newer Mayrun.")
    level: _Level = [("", manifest["root"])]
    other: _Level = [("", besides["root"])] if besides and "root" in besides else []
    while level:
        for folder, node in level:
            for entry in map(dict, node.get("entries", ())):
                entry["path"] = folder + entry.pop("name")
                entry.pop("node", None)
                yield entry
        ours, theirs = _below(level), _below(other)
        shared = set(ours).intersection(theirs)
        level, other = (
            _read([p for p in each if p not in shared], fetch) for each in (ours, theirs)
        )


def entry_at(
    manifest: Mapping[str, Any], path: str, node_of: Callable[[str], Any]
) -> Mapping[str, Any]:
    """Empty if there is none."""
    if manifest["version"] == 1:
        return next((each for each in manifest["entries"] if each["path"] == path), {})
    *folders, name = path.split("/")
    node = manifest["root"]
    for folder in folders:
        if "node" not in (entry := _named(folder, node, node_of)):
            return {}
        node = node_of(entry["node"])
    return _named(name, node, node_of)


def _below(level: _Level) -> list[tuple[str, str]]:
    below = []
    for folder, node in level:
        below += [(folder, part) for part in node.get("parts", ())]
        folders = (each for each in node.get("entries", ()) if each["kind"] == "folder")
        below += [(f"{folder}{each['name']}/", each["node"]) for each in folders]
    return below


def _read(places: list[tuple[str, str]], fetch: Fetch) -> _Level:
    nodes = fetch({name for _, name in places}) if places else {}
    return [(folder, nodes[name]) for folder, name in places]


def _named(
    name: str, node: Mapping[str, Any], node_of: Callable[[str], Any], depth: int = 0
) -> Mapping[str, Any]:
    if not (parts := node.get("parts")):
        return next((each for each in node.get("entries", ()) if each["name"] == name), {})
    # The console splits a folder by the digits of its names' hashes, so look there first.
    digit = int(hashlib.sha256(name.encode()).hexdigest()[depth], 16)
    first = digit * len(parts) // 16
    found = (_named(name, node_of(p), node_of, depth + 1) for p in parts[first:] + parts[:first])
    return next(filter(None, found), {})


def nodes_of(manifest: Mapping[str, Any], fetch: Fetch) -> dict[str, Any]:
    """By hash, every node that the manifest needs besides its root."""
    found: dict[str, Any] = {}

    def collect(names: Collection[str]) -> Mapping[str, Any]:
        found.update(fetch(names))
        return found

    for _ in entries_in(manifest, collect):
        pass
    return found


def nodes_in(node: Mapping[str, Any]) -> list[str]:
    """Those just below it."""
    folders = (entry["node"] for entry in node.get("entries", ()) if entry["kind"] == "folder")
    return [*node.get("parts", ()), *folders]


class Finder:
    """Looks for an entry in one manifest after another, and reads what they share only once."""

    NODES_REMEMBERED = 50_000

    def __init__(self, is_wanted: Callable[[str, Mapping[str, Any]], bool]) -> None:
        """`is_wanted` takes a whole path and its entry."""
        self._is_wanted = is_wanted
        self._known: dict[tuple[str, str], bool] = {}

    def finds(self, manifest: Mapping[str, Any], node_of: Callable[[str], Any]) -> bool:
        if manifest["version"] == 1:
            return any(self._is_wanted(entry["path"], entry) for entry in manifest["entries"])
        if len(self._known) > self.NODES_REMEMBERED:
            self._known.clear()
        return self._finds(manifest["root"], "", node_of)

    def _finds(self, node: Mapping[str, Any], folder: str, node_of: Callable[[str], Any]) -> bool:
        below = [(part, folder) for part in node.get("parts", ())]
        for entry in node.get("entries", ()):
            if self._is_wanted(path := folder + entry["name"], entry):
                return True
            if entry["kind"] == "folder":
                below.append((entry["node"], f"{path}/"))
        for place in below:
            if place not in self._known:
                self._known[place] = self._finds(node_of(place[0]), place[1], node_of)
            if self._known[place]:
                return True
        return False
