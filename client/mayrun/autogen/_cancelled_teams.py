"""Notices that the task running an agent's team was cancelled, by Ctrl-C or a timeout.

AutoGen passes that on to no agent, and the cancelled task then waits for the agent to finish.
There is no hook for it, so this looks at where each cancelled task is suspended.
"""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import isasyncgen, iscoroutine
from types import FrameType

from autogen_agentchat.teams import BaseGroupChat
from autogen_core import CancellationToken

CHECK_SECONDS = 0.25


IsOurs = Callable[[object], bool]


@contextmanager
def cancelling_with_team(is_ours: IsOurs, token: CancellationToken) -> Iterator[None]:
    """Meanwhile, cancel the token if the task that runs our agent's team is cancelled."""
    watching = asyncio.create_task(_watch(is_ours, token))
    try:
        yield
    finally:
        watching.cancel()


async def _watch(is_ours: IsOurs, token: CancellationToken) -> None:
    while not token.is_cancelled():
        if any(_was_running(task, is_ours) for task in asyncio.all_tasks() if task.cancelling()):
            token.cancel()
        await asyncio.sleep(CHECK_SECONDS)


def _was_running(task: asyncio.Task[object], is_ours: IsOurs) -> bool:
    for frame in _suspended_frames(task.get_coro()):
        if frame.f_code is BaseGroupChat.run_stream.__code__:
            next_message = frame.f_locals.get("message_future")
            # A task that once swallowed a cancellation still counts as cancelling.
            if next_message is not None and next_message.cancelled():
                return _includes(frame.f_locals["self"], is_ours)
    return False


def _suspended_frames(awaited: object) -> Iterator[FrameType]:
    while awaited is not None:
        if iscoroutine(awaited):
            frame, awaited = awaited.cr_frame, awaited.cr_await
        elif isasyncgen(awaited):
            frame, awaited = awaited.ag_frame, awaited.ag_await
        else:
            # `async for` awaits a wrapper that does not expose its generator.
            frame, awaited = None, next(filter(isasyncgen, gc.get_referents(awaited)), None)
        if frame:
            yield frame


def _includes(member: object, is_ours: IsOurs) -> bool:
    inner = getattr(member, "_participants", ())
    return is_ours(member) or any(_includes(each, is_ours) for each in inner)
