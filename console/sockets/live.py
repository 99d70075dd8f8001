"""A socket that joins its groups, then reads the database, and reads again on every wake-up."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Self
from uuid import UUID

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer

from approvals.audit.proofs import record_size
from approvals.db.prepared import Prepared, an_id
from approvals.models import Event

logger = logging.getLogger(__name__)

CATCH_UP_SECONDS = 3
# The htmx extension reconnects after the first, and not after the second.
CLOSE_TO_RETRY = 1011
CLOSE_FOR_GOOD = 4403

_open: dict[type["LiveSocket"], set["LiveSocket"]] = defaultdict(set)
# Past this many it is quicker to suppose that anything may have changed.
MOST_EVENTS_READ = 1000
_NEWER = Prepared(
    lambda: Event.objects.filter(number__gt=an_id()).values_list(
        "number", "session_id", "request_id"
    )[:MOST_EVENTS_READ]
)


class NotAllowed(Exception):
    pass


class LiveSocket(AsyncWebsocketConsumer):
    _pump: asyncio.Task[None] | None = None
    _is_admitted = is_sending = False

    def admit(self) -> list[str]:
        """Return the groups to join, or raise NotAllowed."""
        raise NotImplementedError

    async def read_news(self) -> str | None:
        """Check access again, and return what changed since the last call."""
        raise NotImplementedError

    def left(self) -> None:
        pass

    @classmethod
    def maybe_stale(cls, sockets: Collection[Self]) -> Collection[Self]:
        return sockets

    @property
    def headers(self) -> dict[bytes, bytes]:
        return dict(self.scope["headers"])

    async def connect(self) -> None:
        self.stale = asyncio.Event()
        try:
            self.groups = await database_sync_to_async(self.admit)()
        except NotAllowed:
            await self.close()
            return
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)
        self._is_admitted = True
        try:
            await self.accept()
        except OSError:
            # The other end left during the handshake, and no disconnect will follow.
            await self.dispatch({"type": "websocket.disconnect", "code": CLOSE_TO_RETRY})
        _open[type(self)].add(self)
        self.stale.set()
        self._pump = asyncio.create_task(self._send_news())

    async def disconnect(self, code: int) -> None:
        if self._pump:
            self._pump.cancel()
            _open[type(self)].discard(self)
        if self._is_admitted:
            await database_sync_to_async(self.left)()

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would visit the database's thread first, even for a wake-up.
        if message["type"] == "wakeup":
            self.stale.set()
        else:
            await super().dispatch(message)

    async def _send_news(self) -> None:
        try:
            while await self.stale.wait():
                self.stale.clear()
                self.is_sending = True
                if news := await self.read_news():
                    await self.send(news)
                self.is_sending = False
        except NotAllowed:
            await self.close(CLOSE_FOR_GOOD)
        except OSError:
            pass  # The other end has gone, and `disconnect` is on its way.
        except Exception:
            logger.exception("A socket could not be updated")
            await self.close(CLOSE_TO_RETRY)


class NoSuchSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


async def have_all_reconnect() -> None:
    for socket in _all_open():
        with suppress(OSError):
            await socket.close(CLOSE_TO_RETRY)


async def catch_up() -> None:
    """Return once every socket has sent what it was last told of."""
    await asyncio.sleep(0)
    with suppress(TimeoutError):
        async with asyncio.timeout(CATCH_UP_SECONDS):
            while any(each.stale.is_set() or each.is_sending for each in _all_open()):  # noqa: ASYNC110
                await asyncio.sleep(0.01)


def _all_open() -> list[LiveSocket]:
    return [socket for sockets in _open.values() for socket in sockets]


async def sweep() -> None:
    """Catches what no wake-up announced: a lost message, a command's change, a revoked right."""
    for kind, sockets in list(_open.items()):
        try:
            for socket in await database_sync_to_async(kind.maybe_stale)(list(sockets)):
                socket.stale.set()
        except Exception:
            logger.exception("The sweep of %s failed, and will be tried again", kind.__name__)


class Follower:
    def __init__(self) -> None:
        self._seen = 0

    def changed_requests(self) -> set[UUID] | None:
        """Since the last call. None if a right may have changed, and with it anything.

        Every change of a right is an event, and one that belongs to no agent's session.
        """
        events = _NEWER.all(self._seen)
        if len(events) == MOST_EVENTS_READ:
            self._seen = record_size()
            return None
        self._seen = events[-1][0] if events else self._seen
        if any(session_id is None for _, session_id, _ in events):
            return None
        return {request_id for _, _, request_id in events if request_id}
