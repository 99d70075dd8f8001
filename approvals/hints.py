"""Tells listeners to read the database again. A hint that is lost costs only time."""

import threading
from collections.abc import Callable, Collection
from functools import partial
from uuid import UUID

from django.db import transaction

Carrier = Callable[[Collection[str]], object]

_carrier: Carrier | None = None
_threads: set[threading.Event] = set()


def queue_group(team_id: int) -> str:
    return f"queue.{team_id}"


def request_group(request_id: UUID) -> str:
    return f"request.{request_id.hex}"


def carry_with(carrier: Carrier | None) -> None:
    """The carrier takes groups to sockets and to other processes. A command has none."""
    global _carrier
    _carrier = carrier


def listen() -> threading.Event:
    """An event that is set whenever a background thread may have work."""
    wake = threading.Event()
    _threads.add(wake)
    return wake


def wake_threads() -> None:
    for wake in tuple(_threads):
        wake.set()


def send_on_commit(*groups: str) -> None:
    transaction.on_commit(partial(_send, groups), robust=True)


def _send(groups: Collection[str]) -> None:
    wake_threads()
    if carrier := _carrier:
        carrier(groups)
