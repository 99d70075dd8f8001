"""Reads a pack's events and lists into `Contents`, and proves each as it goes."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from cryptography.x509 import Certificate

from mayrun_verify import canonical, require, stamps
from mayrun_verify.manifests import nodes_in
from mayrun_verify.notes import TreeHead, claimed_head, from_base64
from mayrun_verify.packs.archive import EVENTS, LISTS, Archive
from mayrun_verify.packs.contents import Contents, Item
from mayrun_verify.receipt import MASKABLE, check_content, parsed, require_members
from mayrun_verify.tree import HASH_BYTES, GrowingTree

# The console's own events that a pack needs. No tally counts an event that has no team.
_OF_NO_TEAM = ("profile.defined", "profile.self_tested")


@dataclass
class Read:
    events: int = 0
    # The sizes at which the record agrees with a checkpoint that the auditor kept.
    agreed: set[int] = field(default_factory=set)
    # How many kept checkpoints are of a longer record than this.
    longer: int = 0
    # Each stamp's size and time. With no authority given, they are only counted.
    stamped: list[tuple[int, datetime]] = field(default_factory=list)
    stamps: int = 0


def read_events(
    archive: Archive,
    contents: Contents,
    kept: Mapping[str, TreeHead],
    authorities: Sequence[Certificate],
) -> Read:
    """Events, and hashes for what lies between them, make up the whole tree in order."""
    read, growing = Read(), GrowingTree()
    due: dict[int, list[str]] = {}
    for name, head in kept.items():
        due.setdefault(head.size, []).append(name)
    for line in archive.lines_of(EVENTS):
        item = parsed(line)
        if "event" in item:
            _add_event(item, line, growing, archive, contents)
            read.events += 1
        elif "hash" in item:
            require_members(item, "hash", "height")
            root = from_base64(item["hash"])
            require(len(root) == HASH_BYTES and item["height"] < 63, "A hash is malformed.")
            growing.append_subtree(root, item["height"])
        else:
            _add_stamp(item, growing, authorities, read)
        for name in due.pop(growing.size, ()):
            require(
                kept[name].root == growing.root,
                f"The checkpoint {name} signed another history: "
                f"one or more of the first {growing.size:,} events were rewritten.",
            )
            read.agreed.add(growing.size)
    require(
        (growing.size, growing.root) == (archive.head.size, archive.head.root),
        "The events are not those of the signed record.",
    )
    read.longer = sum(size > growing.size for size in due)
    return read


def read_lists(archive: Archive, contents: Contents) -> None:
    """A node comes before whatever names it, so each list that is there is whole."""
    lists = contents.lists
    for line in archive.lines_of(LISTS):
        ((part, value),) = parsed(line).items()
        if part == "withheld":
            lists.withhold(value)
            continue
        require(part in ("manifest", "node", "dataset"), f"{LISTS} has a line of no known kind.")
        is_a_tree = part == "manifest" and value["version"] != 1
        below = nodes_in(value["root"] if is_a_tree else value if part == "node" else {})
        require(all(each in lists for each in below), "A part of a list of files is missing.")
        text = canonical.dumps(value)
        lists.add(hashlib.sha256(text).hexdigest(), text)


def _add_event(
    item: dict[str, Any], line: bytes, growing: GrowingTree, archive: Archive, contents: Contents
) -> None:
    require_members(item, "event", *item.keys() & {"content", "salts", "masked"})
    event = Item.of(item).proven
    leaf_hash = growing.append(canonical.dumps(event.fields))[:HASH_BYTES]
    require(event.fields["number"] == growing.size, f"Event {growing.size} is out of its place.")
    check_content(event, item.get("salts", {}))
    require(
        event.left_out <= MASKABLE & event.fields["commitments"].keys() - event.content.keys(),
        f"Event {event.number} has masked content that does not belong.",
    )
    require(
        event.fields["team"] in archive.question.teams
        or (event.fields["team"] is None and event.kind in _OF_NO_TEAM),
        f"Event {event.number} is of another team.",
    )
    contents.add(event.fields, leaf_hash, line)


def _add_stamp(
    item: dict[str, Any], growing: GrowingTree, authorities: Sequence[Certificate], read: Read
) -> None:
    require_members(item, "checkpoint", "stamp")
    note, head = item["checkpoint"], claimed_head(item["checkpoint"])
    require(
        (head.size, head.root) == (growing.size, growing.root),
        f"The time stamp of the first {head.size:,} events is of another history.",
    )
    read.stamps += 1
    if authorities:
        time = stamps.stamped_time(from_base64(item["stamp"]), note, authorities)
        read.stamped.append((head.size, time))
