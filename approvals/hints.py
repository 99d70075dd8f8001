"""Tells listeners to read the database again. A hint that is lost costs only time."""

import asyncio
import threading
from functools import partial
from uuid import UUID

from channels.layers import get_channel_layer
from django.db import transaction

_loop: asyncio.AbstractEventLoop | None = None
_threads: set[threading.Event] = set()


def queue_group(team_id: int) -> str:
    return f"queue.{team_id}"


def request_group(request_id: UUID) -> str:
    return f"request.{request_id.hex}"


def deliver_on(loop: asyncio.AbstractEventLoop | None) -> None:
    """The channel layer is not thread-safe, so every hint goes through the server's loop."""
    global _loop
    _loop = loop


def listen() -> threading.Event:
    """An event that is set whenever a background thread may have work."""
    wake = threading.Event()
    _threads.add(wake)
    return wake


def send_on_commit(*groups: str) -> None:
    transaction.on_commit(partial(_send, groups), robust=True)


def _send(groups: tuple[str, ...]) -> None:
    for wake in tuple(_threads):
        wake.set()
    layer = get_channel_layer()
    if (loop := _loop) and layer:
        for group in groups:
            asyncio.run_coroutine_threadsafe(layer.group_send(group, {"type": "hint"}), loop)
