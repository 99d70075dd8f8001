"""Verify's pass over the tree: each event's place, hash, columns and content, in order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Func, TextField
from pydantic_core import from_json

from approvals.audit import log
from approvals.audit.checks import UNREADABLE, Damage, Progress, unreported
from approvals.audit.proofs import record_size
from approvals.audit.stored import EVENTS_A_BATCH, Stored, in_order, with_content
from approvals.models import Event, EventKind
from mayrun_verify import tree
from mayrun_verify.notes import TreeHead
from mayrun_verify.receipt import NEVER_ERASED

_FILED_UNDER = ("kind", "at", "team", "session", "request")


@dataclass(frozen=True)
class Passed:
    events: int
    root: bytes
    erased: int


def check_all(
    heads: Sequence[tuple[str, TreeHead]] = (), progress: Progress = unreported
) -> Passed:
    due = defaultdict(list)
    for name, head in heads:
        due[head.size].append((name, head.root))
    growing, erased, agreed = tree.GrowingTree(), _erased_events(), 0
    for event, hashes, columns in _events(progress):
        if event.number != growing.size + 1:
            raise Damage(f"Event {growing.size + 1} is missing.")
        if growing.append(event.body) != hashes:
            raise Damage(f"Event {event.number} does not match its hash.")
        try:
            fields = from_json(event.body)
            _check_columns(event, fields, columns)
            _check_content(event, fields["commitments"], is_erased=event.number in erased)
        except UNREADABLE as error:
            raise Damage(f"Event {event.number} cannot be read: {error!r}.") from error
        for name, root in due.pop(growing.size, ()):
            if root != growing.root:
                raise Damage(
                    f"{name} signed another history: "
                    f"one or more of events {agreed + 1} to {growing.size} were rewritten."
                )
            agreed = growing.size
    if longest := max(due, default=0):
        raise Damage(
            f"Event {growing.size + 1} is missing. {due[longest][0][0]} "
            f"vouches for {longest:,} events, so the record was cut short."
        )
    return Passed(growing.size, growing.root, len(erased))


class _Numbers:
    """A set of event numbers that takes one byte for each, however many are erased."""

    def __init__(self, highest: int) -> None:
        self._flags = bytearray(highest + 1)

    def add(self, number: int) -> None:
        self._flags[number] = 1

    def __contains__(self, number: int) -> bool:
        return number < len(self._flags) and bool(self._flags[number])

    def __len__(self) -> int:
        return self._flags.count(1)


def _erased_events() -> _Numbers:
    """The pass checks these erasures as it does any event, and `was_erased` what they list."""
    erased = _Numbers(min(record_size(), Event.objects.count()))
    for erasure in in_order(Event.objects.filter(kind=EventKind.CONTENT_ERASED)):
        try:
            for number in erasure.fields["data"]["events"]:
                erased.add(number)
        except (LookupError, TypeError, ValueError):
            continue
    return erased


class _AsText(Func):
    """A column in the spelling that SQLite stores."""

    template, output_field = "CAST(%(expressions)s AS text)", TextField()
    on_postgresql: str

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template=self.on_postgresql)


class _TimeAsText(_AsText):
    on_postgresql = "replace(to_char(%(expressions)s, 'YYYY-MM-DD HH24:MI:SS.US'), '.000000', '')"


class _IdAsText(_AsText):
    on_postgresql = "replace(%(expressions)s::text, '-', '')"


def _events(progress: Progress) -> Iterator[tuple[Stored, Any, tuple[Any, ...]]]:
    # As text, because making a time and two ids of each row would take most of the pass.
    at, session, request = _TimeAsText("at"), _IdAsText("session_id"), _IdAsText("request_id")
    rows = Event.objects.values_list(
        "number", "body", "hashes", "kind", at, "team_id", session, request
    )
    batch, last = list(rows[:EVENTS_A_BATCH]), record_size()
    while batch:
        for event, row in zip(with_content([row[:2] for row in batch]), batch, strict=True):
            yield event, row[2], row[3:]
        progress("events", batch[-1][0], last)
        batch = list(rows.filter(number__gt=batch[-1][0])[:EVENTS_A_BATCH])


def _check_columns(event: Stored, fields: dict[str, Any], columns: tuple[Any, ...]) -> None:
    own = (
        fields["kind"],
        fields["at"][:-1].replace("T", " ").removesuffix(".000000"),
        fields["team"],
        fields["session"] and fields["session"].replace("-", ""),
        fields["request"] and fields["request"].replace("-", ""),
    )
    if fields["number"] != event.number:
        raise Damage(f"Event {event.number} is filed under another number than its own.")
    if own != columns:
        name = next(n for n, a, b in zip(_FILED_UNDER, own, columns, strict=True) if a != b)
        raise Damage(f"Event {event.number} is filed under another {name} than its own.")


def _check_content(event: Stored, committed: dict[str, str], *, is_erased: bool) -> None:
    found = {name: log.commitment(salt, value) for name, (salt, value) in event.values.items()}
    if is_erased:
        committed = {name: committed[name] for name in committed.keys() & {NEVER_ERASED}}
    if found == committed:
        return
    name = min(n for n in found.keys() | committed.keys() if found.get(n) != committed.get(n))
    if name not in found:
        fault = "is missing, and no erasure accounts for it"
    else:
        fault = "was altered" if name in committed or not is_erased else "is back after its erasure"
    raise Damage(f"Event {event.number}: its content {name!r} {fault}.")
