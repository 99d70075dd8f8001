"""How a call that holds back its answer hears a wake-up, with no socket and no thread."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from channels.layers import channel_layers


@asynccontextmanager
async def listening(group: str) -> AsyncIterator[Callable[[], Awaitable[object]]]:
    """Gives a function that waits for the group's next wake-up."""
    layer = channel_layers["default"]
    channel = await layer.new_channel()
    await layer.group_add(group, channel)
    try:
        yield partial(layer.receive, channel)
    finally:
        await layer.group_discard(group, channel)
