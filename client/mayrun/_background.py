"""The event loop on which every session talks to its console, in a thread of its own.

A synchronous caller blocks its own loop, if it has one, so a session cannot live there.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, Generic, TypeVar

T = TypeVar("T")

CHECK_SECONDS = 0.25

# A loop holds its tasks only weakly.
_tasks: set[asyncio.Task[Any]] = set()


def background_loop() -> asyncio.AbstractEventLoop:
    # A forked child has none of its parent's threads.
    return _loop_of(os.getpid())


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mayrun", daemon=True).start()
    return loop


def call_in(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *given: Any) -> None:
    """From any thread, and even long after that loop has closed."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *given)


class Job(Generic[T]):
    """Work begun on that loop. A caller that is interrupted cancels it, and lets it tidy up."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        work: Coroutine[Any, Any, T],
        *,
        is_cancellable: bool = True,
    ) -> None:
        self._loop = loop
        self._is_cancellable = is_cancellable
        self._ended: Future[None] = Future()
        self._ended.set_running_or_notify_cancel()
        loop.call_soon_threadsafe(self._begin, work)

    async def result(self) -> T:
        try:
            await asyncio.wrap_future(self._ended)
        except asyncio.CancelledError:
            self._cancel()
            await asyncio.wrap_future(self._ended)
            raise
        return self._task.result()

    def blocking_result(self) -> T:
        was_cancelled = _cancellation_check()
        try:
            while not wait([self._ended], CHECK_SECONDS).done:
                if was_cancelled():
                    raise asyncio.CancelledError
        except BaseException:
            self._cancel()
            self._ended.result()
            raise
        return self._task.result()

    def _begin(self, work: Coroutine[Any, Any, T]) -> None:
        self._task = self._loop.create_task(work)
        _tasks.add(self._task)
        self._task.add_done_callback(_tasks.discard)
        self._task.add_done_callback(lambda _: self._ended.set_result(None))

    def _cancel(self) -> None:
        if self._is_cancellable:
            self._loop.call_soon_threadsafe(lambda: self._task.cancel())


def _cancellation_check() -> Callable[[], bool]:
    """Under `asyncio.run`, Ctrl-C raises nothing. It only marks the blocked task as cancelled."""
    try:
        task = asyncio.current_task()
    except RuntimeError:
        task = None
    before = task.cancelling() if task else 0
    return lambda: task is not None and task.cancelling() > before
