"""Carries wake-ups to this process's sockets and, through Redis, to every other process.

Sockets listen on the in-memory layer alone. So Redis has one subscriber a process, however many
agents wait, and while it is down they only hear later.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress

from channels.layers import channel_layers

from approvals.db import wakeups

logger = logging.getLogger(__name__)

SHARED_LAYER = "shared"
GROUP = "wakeups"
RETRY_SECONDS = 1
DELAYED_SECONDS = 0.1


@asynccontextmanager
async def relaying() -> AsyncIterator[None]:
    relay = _Relay()
    tasks = [asyncio.create_task(relay.to_sockets.deliver_forever())]
    if SHARED_LAYER in channel_layers:
        work = (relay.to_others.deliver_forever(), relay.hear_others())
        tasks += map(asyncio.create_task, work)
    loop = asyncio.get_running_loop()
    # Neither layer is thread-safe.
    wakeups.relay_with(lambda groups: loop.call_soon_threadsafe(relay.take, groups))
    try:
        yield
    finally:
        wakeups.relay_with(None)
        # A call to Redis can swallow a cancellation that comes just as it completes.
        while pending := [task for task in tasks if task.cancel()]:
            await asyncio.wait(pending, timeout=RETRY_SECONDS)


class _Outbox:
    """A burst of wake-ups for one group goes as one."""

    def __init__(self, deliver: Callable[[Collection[str]], Awaitable[None]]) -> None:
        self._deliver = deliver
        self._groups: set[str] = set()
        self._has_news = asyncio.Event()

    def add(self, groups: Collection[str]) -> None:
        self._groups.update(groups)
        self._has_news.set()

    async def deliver_forever(self) -> None:
        while await self._has_news.wait():
            self._has_news.clear()
            groups, self._groups = self._groups, set()
            await self._deliver(groups)


class _Relay:
    def __init__(self) -> None:
        self._id = uuid.uuid4().hex
        self._put_off: set[str] = set()
        self.to_sockets = _Outbox(self._tell_sockets)
        self.to_others = _Outbox(self._tell_others)

    def take(self, groups: Collection[str]) -> None:
        self.to_sockets.add(groups)
        if SHARED_LAYER in channel_layers:
            self.to_others.add(groups)

    async def hear_others(self) -> None:
        layer = channel_layers[SHARED_LAYER]
        while True:
            try:
                channel = await layer.new_channel()
                await layer.group_add(GROUP, channel)
                # From here on the layer reconnects by itself.
                while message := await layer.receive(channel):
                    if message["from"] != self._id:
                        wakeups.wake_threads(message["groups"])
                        self.to_sockets.add(message["groups"])
            except Exception as error:  # noqa: BLE001
                await _pause_after(error)
                with suppress(Exception):
                    await layer.flush()

    async def _tell_sockets(self, groups: Collection[str]) -> None:
        for group in groups:
            if group.startswith(wakeups.DELAYED):
                self._tell_sockets_later(group.removeprefix(wakeups.DELAYED))
            else:
                await channel_layers["default"].group_send(group, {"type": "wakeup"})

    def _tell_sockets_later(self, group: str) -> None:
        if not self._put_off:
            asyncio.get_running_loop().call_later(DELAYED_SECONDS, self._release_put_off)
        self._put_off.add(group)

    def _release_put_off(self) -> None:
        self.to_sockets.add(self._put_off)
        self._put_off.clear()

    async def _tell_others(self, groups: Collection[str]) -> None:
        message = {"from": self._id, "groups": list(groups)}
        try:
            await channel_layers[SHARED_LAYER].group_send(GROUP, message)
        except Exception as error:  # noqa: BLE001
            await _pause_after(error)


async def _pause_after(error: Exception) -> None:
    logger.warning("Redis cannot be reached (%s), so updates are slower.", type(error).__name__)
    await asyncio.sleep(RETRY_SECONDS)
