"""Writes the chosen events, and hashes for all that lies between them, as one walk of the tree."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

from django.db.models import QuerySet

from approvals.audit import proofs
from approvals.audit.checks import Damage, Progress
from approvals.audit.masked import Masks
from approvals.audit.packs.choice import NAMING_FILES, Choice, Part
from approvals.audit.stored import Stored, with_content
from approvals.db.bulk import batched
from approvals.models import Checkpoint, Event
from mayrun_verify import tree
from mayrun_verify.notes import claimed_head, to_base64
from mayrun_verify.packs.contents import Contents


def write_events(
    file: IO[bytes],
    choice: Choice,
    last: Checkpoint,
    contents: Contents,
    masks: Masks,
    progress: Progress,
) -> None:
    """The walk stops at each checkpoint too, so that an auditor can compare any that they kept."""
    parts, stamped = choice.parts, _stamped(choice.first, last)
    cuts = set(_checkpoints(choice.first, last).values_list("size", flat=True))
    stops = (n for n, part in enumerate(parts) if part or n in cuts)
    total, done, reached = len(parts) - parts.count(Part.NOTHING), 0, 0
    for batch in batched(stops):
        progress("events", done, total)
        # An event's own leaf comes from its body.
        spans = [(a, b - bool(parts[b])) for a, b in pairwise([reached, *batch])]
        gaps = [tree.subtrees_of(*span) for span in spans]
        events = _read([number for number in batch if parts[number]], parts)
        for reached, gap, roots in zip(batch, gaps, proofs.roots_of(gaps), strict=True):
            for (_, height), root in zip(gap, roots, strict=True):
                file.write(b'{"hash":"%b","height":%d}\n' % (to_base64(root).encode(), height))
            if parts[reached]:
                event, done = next(events), done + 1
                file.write(line := _line_of(event, parts[reached], masks))
                contents.add(event.fields, tree.leaf_hash(event.body), line)
            if reached in stamped:
                file.write(_stamp_line(stamped[reached], last))


def _checkpoints(first: int, last: Checkpoint) -> QuerySet[Checkpoint]:
    return Checkpoint.objects.filter(size__gte=first, size__lte=last.size)


def _stamped(first: int, last: Checkpoint) -> dict[int, int]:
    """By size, the id of the last stamped checkpoint of each hour. A stamp takes kilobytes."""
    rows = (
        _checkpoints(first, last).exclude(stamped_at=None).values_list("stamped_at", "size", "id")
    )
    by_hour = {f"{at:%Y%m%d%H}": (size, key) for at, size, key in rows.iterator()}
    return dict(by_hour.values())


def _stamp_line(checkpoint_id: int, last: Checkpoint) -> bytes:
    note, stamp = Checkpoint.objects.values_list("note", "stamp").get(id=checkpoint_id)
    head = claimed_head(note)
    # One from before a restart of the key may be of a history that was given up.
    if head.origin != last.origin and proofs.tree_at(head.size).root != head.root:
        return b""
    return (
        json.dumps({"checkpoint": note, "stamp": to_base64(bytes(stamp or b""))}).encode() + b"\n"
    )


def _read(numbers: list[int], parts: bytearray) -> Iterator[Stored]:
    rows = list(Event.objects.filter(number__in=numbers).values_list("number", "body"))
    if lost := set(numbers) - {number for number, _ in rows}:
        raise Damage(f"Event {min(lost)} is missing.")
    read = with_content([row for row in rows if parts[row[0]] != Part.BARE])
    for number, body in rows:
        yield Stored(number, bytes(body), {}) if parts[number] == Part.BARE else next(read)


def _line_of(event: Stored, part: int, masks: Masks) -> bytes:
    """Values go in as they are stored, which is how they were hashed."""
    if part == Part.FILES:
        event.values = {name: each for name, each in event.values.items() if name in NAMING_FILES}
    masked = masks.masked_in(event) if event.values else {}
    given = {name.encode(): each for name, each in event.values.items() if name not in masked}
    members = [b'"event":' + event.body]
    if given:
        content = (b'"%b":%b' % (name, value) for name, (_, value) in given.items())
        salts = (b'"%b":"%b"' % (name, salt.hex().encode()) for name, (salt, _) in given.items())
        members += [b'"content":{%b}' % b",".join(content), b'"salts":{%b}' % b",".join(salts)]
    if masked and part == Part.WHOLE:
        members.append(b'"masked":' + json.dumps(masked).encode())
    return b"{%b}\n" % b",".join(members)
