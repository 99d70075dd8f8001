"""Lets each token send one piece of code at a time, so that its crowd is not ahead of everyone.

Python runs one thread at a time, so a token's calls would end no sooner side by side.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager

# A call that takes longer is waiting for something, and the next one may begin beside it.
TURN_SECONDS = 0.5
# Where tokens share a busy console, a turn takes in so much of its run, whose result is work too.
RUN_SECONDS = 0.2
COMPANY_SECONDS = 5
# Of a core. Below it there is time for everyone, and no call waits for a run.
BUSY_SHARE = 0.33


class Lanes:
    def __init__(self) -> None:
        self._locks: dict[Hashable, asyncio.Lock] = {}
        self._calls: Counter[Hashable] = Counter()
        self._last: tuple[Hashable, float] = (None, -COMPANY_SECONDS)
        self._is_shared_until = 0.0
        self._sampled, self._is_busy = (time.monotonic(), time.process_time()), False

    @asynccontextmanager
    async def turn_of(self, caller: Hashable) -> AsyncIterator[Callable[[], None]]:
        """Gives a function to call once only the run is left to wait for."""
        if self._last[0] != caller:
            self._is_shared_until = self._last[1] + COMPANY_SECONDS
        self._last = (caller, time.monotonic())
        lock = self._locks.setdefault(caller, asyncio.Lock())
        self._calls[caller] += 1
        loop, timers = asyncio.get_running_loop(), list[asyncio.TimerHandle]()

        def end() -> None:
            if timers:
                timers.pop().cancel()
                lock.release()

        def note_running() -> None:
            if timers and self._is_contended():
                timers.pop().cancel()
                timers.append(loop.call_later(RUN_SECONDS, end))
            else:
                end()

        try:
            await lock.acquire()
            timers.append(loop.call_later(TURN_SECONDS, end))
            yield note_running
        finally:
            end()
            self._calls[caller] -= 1
            if not self._calls[caller]:
                del self._calls[caller], self._locks[caller]

    def _is_contended(self) -> bool:
        now, (then, used) = time.monotonic(), self._sampled
        if now - then >= 1:
            self._sampled = (now, time.process_time())
            self._is_busy = self._sampled[1] - used > BUSY_SHARE * (now - then)
        return self._is_busy and now < self._is_shared_until
