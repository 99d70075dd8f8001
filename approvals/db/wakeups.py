"""Tells listeners to read the database again. A wake-up that is lost costs only time."""

import threading
from collections.abc import Callable, Collection
from functools import partial
from uuid import UUID

from django.db import transaction

Relay = Callable[[Collection[str]], object]

# Groups that wake a background job, in `approvals/workers/schedule.py`.
RUNS = "runs"
PREVIEWS = "previews"
TURNS = "turns"
OUTBOX = "outbox"
TASKS = "tasks"
ENDED_SESSIONS = "ended-sessions"

# Before a group's name: its sockets hear a moment later, so that an agent is answered first.
DELAYED = "delayed."

_relay: Relay | None = None
_threads: dict[str, threading.Event] = {}


def queue_group(team_id: int) -> str:
    return f"queue.{team_id}"


def request_group(request_id: UUID) -> str:
    return f"request.{request_id.hex}"


def ending_group(request_id: UUID) -> str:
    return f"ending.{request_id.hex}"


def relay_with(relay: Relay | None) -> None:
    """The relay takes groups to sockets and to other processes. A command has none."""
    global _relay
    _relay = relay


def listen(group: str) -> threading.Event:
    """An event that is set whenever the group's one thread in this process may have work."""
    return _threads.setdefault(group, threading.Event())


def wake_threads(groups: Collection[str]) -> None:
    for event in filter(None, map(_threads.get, groups)):
        event.set()


def send_on_commit(*groups: str) -> None:
    transaction.on_commit(partial(_send, groups), robust=True)


def _send(groups: Collection[str]) -> None:
    wake_threads(groups)
    if relay := _relay:
        relay(groups)
