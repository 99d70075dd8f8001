"""Tells listeners to read the database again. A hint that is lost costs only time."""

import threading
from collections.abc import Callable, Collection
from functools import partial
from uuid import UUID

from django.db import transaction

Carrier = Callable[[Collection[str]], object]

# Groups that background threads listen to. Each also looks by itself every second.
RUNS = "runs"
TURNS = "turns"
OUTBOX = "outbox"
ENDED_SESSIONS = "ended-sessions"

# Before a group's name: its sockets hear a moment later, so that an agent is answered first.
UNHURRIED = "unhurried."

_carrier: Carrier | None = None
_threads: dict[str, threading.Event] = {
    group: threading.Event() for group in (RUNS, TURNS, OUTBOX, ENDED_SESSIONS)
}


def queue_group(team_id: int) -> str:
    return f"queue.{team_id}"


def request_group(request_id: UUID) -> str:
    return f"request.{request_id.hex}"


def ending_group(request_id: UUID) -> str:
    return f"ending.{request_id.hex}"


def carry_with(carrier: Carrier | None) -> None:
    """The carrier takes groups to sockets and to other processes. A command has none."""
    global _carrier
    _carrier = carrier


def listen(group: str) -> threading.Event:
    """An event that is set whenever the group's one thread in this process may have work."""
    return _threads[group]


def wake_threads(groups: Collection[str]) -> None:
    for group in _threads.keys() & groups:
        _threads[group].set()


def send_on_commit(*groups: str) -> None:
    transaction.on_commit(partial(_send, groups), robust=True)


def _send(groups: Collection[str]) -> None:
    wake_threads(groups)
    if carrier := _carrier:
        carrier(groups)
