"""Appends events. docs/guides/audit.md describes the stored form."""

import hashlib
import hmac
import logging
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from approvals.db.prepared import Prepared, an_id
from approvals.db.writes import insert
from approvals.models import Content, Event, EventKind, Token
from approvals.queries.access import Actor, System
from mayrun_verify import canonical, tree

logger = logging.getLogger("mayrun.events")

FORMAT_VERSION = 1
SALT_BYTES = 32
# Given the hash itself, `hmac` asks OpenSSL 3, which is slower to set up than to hash.
_SHA256 = partial(hashlib.sha256)

_LAST_NUMBER = Prepared(
    lambda: Event.objects.order_by("-number").values_list("number", flat=True)[:1]
)
_HASHES = Prepared(lambda: Event.objects.filter(number=an_id()).values_list("hashes", flat=True))


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An event before it has a number."""

    kind: EventKind
    by: Actor = System.CONSOLE
    at: datetime = field(default_factory=timezone.now)
    team: int | None = None
    session: UUID | None = None
    request: UUID | None = None
    # Ids, states and counts. They stay for ever.
    data: dict[str, Any] = field(default_factory=dict)
    # Everything else. The event holds only a salted commitment to each value.
    content: dict[str, Any] = field(default_factory=dict)

    @property
    def fields(self) -> dict[str, Any]:
        return {
            "kind": EventKind(self.kind).value,
            "at": timestamp(self.at),
            "actor": _actor(self.by),
            "team": self.team,
            "session": self.session and str(self.session),
            "request": self.request and str(self.request),
            "data": self.data,
        }

    @property
    def values(self) -> dict[str, bytes]:
        named = {} if isinstance(self.by, System) else {"actor": self.by.name}
        return {name: canonical.dumps(value) for name, value in (self.content | named).items()}


def record(entry: Entry, status: str | None = None) -> Event:
    """Append an event. `status` is where it leaves its request, if it has one."""
    if not connection.in_atomic_block:
        raise RuntimeError("An event must commit together with the change that it records.")
    number = (_LAST_NUMBER.first() or 0) + 1
    body, contents = sealed(entry, number, status)
    neighbours = filter(None, map(_HASHES.first, tree.left_neighbours(number)))
    left_roots = map(tree.largest, neighbours)
    event = Event(
        number=number,
        body=body,
        hashes=tree.completed_hashes(body, left_roots),
        kind=entry.kind,
        at=entry.at,
        team_id=entry.team,
        session_id=entry.session,
        request_id=entry.request,
    )
    insert(event)
    insert(*(Content(event=event, name=n, salt=salt, value=value) for n, salt, value in contents))
    if logger.isEnabledFor(logging.INFO):
        ids = {"team": entry.team, "session_id": entry.session, "request_id": entry.request}
        facts = {"event": number, "status": status, **ids}
        transaction.on_commit(partial(logger.info, entry.kind, extra=facts))
    return event


def sealed(
    entry: Entry, number: int, status: str | None
) -> tuple[bytes, list[tuple[str, bytes, bytes]]]:
    """The event's body, and the name, salt and value of each thing that it commits to."""
    contents = [(name, secrets.token_bytes(SALT_BYTES), v) for name, v in entry.values.items()]
    added = {
        "version": FORMAT_VERSION,
        "number": number,
        "status": status and str(status),
        "commitments": {name: commitment(salt, value) for name, salt, value in contents},
    }
    return canonical.dumps(entry.fields | added), contents


def commitment(salt: bytes | memoryview, value: bytes | memoryview) -> str:
    return hmac.digest(bytes(salt), value, _SHA256).hex()


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _actor(actor: Actor) -> dict[str, Any]:
    if isinstance(actor, System):
        return {"type": actor.value, "id": None}
    return {"type": "token" if isinstance(actor, Token) else "user", "id": actor.id}
