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
