"""Checks the record against itself, and the rows and files that pages show against the record."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connection

from approvals.audit import log, rows, tree
from approvals.audit.damage import Damage, reading
from approvals.models import Event

BATCH = 200


@dataclass(frozen=True)
class Verified:
    events: int
    root: bytes


def verify() -> Verified:
    """Raises Damage at the first thing that is not as recorded."""
    with _one_moment():
        growing = tree.GrowingTree()
        for event in Event.objects.prefetch_related("contents").iterator(BATCH):
            with reading(f"Event {event.number}"):
                _check_event(event, growing)
        rows.check_all()
        return Verified(growing.size, growing.root)


def _check_event(event: Event, growing: tree.GrowingTree) -> None:
    if event.number != growing.size + 1:
        raise Damage(f"Event {growing.size + 1} is missing.")
    if growing.append(bytes(event.body)) != bytes(event.hashes):
        raise Damage(f"Event {event.number} does not match its hash.")
    columns = {
        "number": event.number,
        "kind": event.kind,
        "at": log.timestamp(event.at),
        "team": event.team_id,
        "session": event.session_id and str(event.session_id),
        "request": event.request_id and str(event.request_id),
    }
    fields = event.fields
    for name, value in columns.items():
        if fields.get(name) != value:
            raise Damage(f"Event {event.number} is filed under another {name} than its own.")
    found = {row.name: log.commitment(row.salt, row.value) for row in event.contents.all()}
    committed = fields.get("commitments", {})
    for name in sorted(found.keys() | committed.keys()):
        if found.get(name) != committed.get(name):
            fault = "was altered" if name in found else "is missing"
            raise Damage(f"Event {event.number}: its content {name!r} {fault}.")


@contextmanager
def _one_moment() -> Iterator[None]:
    """Read one snapshot. `atomic` would take the write lock and stall a running console."""
    with connection.cursor() as cursor:
        cursor.execute("SAVEPOINT verify")
        try:
            yield
        finally:
            cursor.execute("RELEASE verify")
