"""Reads events with their content in bulk, without the cost of a model for each row."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from approvals.models import Content, Event

EVENTS_A_BATCH = 500
# A value can be megabytes long, so few are held at once.
VALUES_A_FETCH = 16


@dataclass
class Stored:
    number: int
    body: bytes
    # By name: the salt, and the value's canonical bytes.
    values: dict[str, tuple[bytes, bytes]]

    @cached_property
    def fields(self) -> dict[str, Any]:
        return dict(json.loads(self.body.decode()))

    @cached_property
    def content(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, (_, value) in self.values.items()}

    @property
    def erased(self) -> list[str]:
        return sorted(self.fields["commitments"].keys() - self.values.keys())


def merged(parts: Iterable[QuerySet[Event]], after: int, last: int) -> Iterator[Stored]:
    """With `last` fixed beforehand, no part can run ahead of what another has read."""
    streams = (in_order(part.filter(number__lte=last), after) for part in parts)
    return heapq.merge(*streams, key=lambda event: event.number)


def in_order(events: QuerySet[Event], after: int = 0) -> Iterator[Stored]:
    rows = events.order_by("number").values_list("number", "body")
    while batch := list(rows.filter(number__gt=after)[:EVENTS_A_BATCH]):
        yield from with_content(batch)
        if len(batch) < EVENTS_A_BATCH:
            return
        after = batch[-1][0]


def with_content(batch: list[tuple[int, Any]]) -> Iterator[Stored]:
    """Takes numbers and bodies, in ascending order."""
    numbers = [number for number, _ in batch]
    if numbers and numbers[-1] - numbers[0] == len(numbers) - 1:
        contents = Content.objects.filter(event_id__gte=numbers[0], event_id__lte=numbers[-1])
    else:
        contents = Content.objects.filter(event_id__in=numbers)
    columns = contents.order_by("event_id", "name").values_list("event_id", "name", "salt", "value")
    rows = columns.iterator(VALUES_A_FETCH)
    row = next(rows, None)
    for number, body in batch:
        values = {}
        while row and row[0] == number:
            values[row[1]] = (_as_bytes(row[2]), _as_bytes(row[3]))
            row = next(rows, None)
        yield Stored(number, _as_bytes(body), values)


def _as_bytes(value: Any) -> bytes:
    if type(value) is bytes:
        return value
    # SQLite lets a hand edit leave text or a number in a binary column.
    return bytes(value) if isinstance(value, memoryview) else repr(value).encode()
