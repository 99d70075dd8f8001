"""Reads a stored list of files, in either version. docs/reference/receipts.md describes them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

VERSION = 2

# Takes hashes of nodes, and gives those nodes by hash.
Fetch = Callable[[Collection[str]], Mapping[str, Any]]


def entries_in(manifest: Mapping[str, Any], fetch: Fetch) -> Iterator[dict[str, Any]]:
    """Each file and folder with its whole `path`, in no order. It fetches once for each level."""
    if manifest["version"] == 1:
        yield from manifest["entries"]
        return
    if manifest["version"] != VERSION:
        raise ValueError(f"Manifest version {manifest['version']} needs a newer Mayrun.")
    level = [("", manifest["root"])]
    while level:
        below: list[tuple[str, str]] = []
        for folder, node in level:
            below += [(folder, part) for part in node.get("parts", ())]
            for entry in map(dict, node.get("entries", ())):
                entry["path"] = folder + entry.pop("name")
                if entry["kind"] == "folder":
                    below.append((f"{entry['path']}/", entry.pop("node")))
                yield entry
        nodes = fetch({name for _, name in below}) if below else {}
        level = [(folder, nodes[name]) for folder, name in below]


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
