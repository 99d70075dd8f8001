"""A manifest in its stored form: a tree of nodes, so that versions share what did not change."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mayrun_verify.manifests import VERSION, Fetch, entries_in
from sandbox.manifest import Entry, Kind, Manifest, Owner

# A larger folder is split by the hashes of its names, so that one change stores one small part.
ENTRIES_A_NODE = 64

Row = dict[str, Any]


@dataclass(frozen=True)
class Tree:
    manifest: Manifest
    stored: dict[str, Any]
    # The canonical text of each node below the root, by its hash.
    nodes: dict[str, str]


def tree_of(manifest: Manifest) -> Tree:
    nodes: dict[str, str] = {}
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    # Backwards, so that what is in a folder comes before the folder.
    for entry in reversed(manifest.entries):
        folder, _, name = entry.path.rpartition("/")
        row: Row = {"name": name, "kind": entry.kind.value}
        if entry.kind is Kind.FOLDER:
            row["node"] = _add(_node(rows.pop(entry.path, []), nodes), nodes)
        else:
            row |= {"executable": entry.executable, "size": entry.size, "sha256": entry.sha256}
            row |= {"modified": entry.modified, "owner": entry.owner.value}
        rows[folder].append(row)
    return Tree(manifest, {"version": VERSION, "root": _node(rows[""], nodes)}, nodes)


def manifest_of(stored: Mapping[str, Any], fetch: Fetch) -> Manifest:
    entries = map(_entry, entries_in(stored, fetch))
    return Manifest(tuple(sorted(entries, key=lambda entry: entry.path)))


def named_in(node: Row) -> set[str]:
    """The hashes of the nodes right below it."""
    folders = (row["node"] for row in node.get("entries", ()) if "node" in row)
    return {*node.get("parts", ()), *folders}


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _entry(row: Row) -> Entry:
    named: Row = {"kind": Kind(row["kind"]), "owner": Owner(row.get("owner", Owner.SESSION))}
    return Entry(**row | named)


def _node(rows: list[Row], nodes: dict[str, str], digit: int = 0) -> Row:
    if len(rows) <= ENTRIES_A_NODE:
        return {"entries": rows[::-1]}
    parts = defaultdict(list)
    for row in rows:
        parts[hash_of(row["name"])[digit]].append(row)
    return {"parts": [_add(_node(parts[key], nodes, digit + 1), nodes) for key in sorted(parts)]}


def _add(node: Row, nodes: dict[str, str]) -> str:
    # With ASCII keys and whole numbers this is RFC 8785's form, and many times quicker to make.
    text = json.dumps(node, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    nodes[name := hash_of(text)] = text
    return name
