"""Lets each token send one piece of code at a time, so that its crowd is not ahead of everyone.

Python runs one thread at a time, so a token's calls would end no sooner side by side.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager

# A call that takes longer is waiting for something, and the next one may begin beside it.
TURN_SECONDS = 0.05
# Two tokens that have called within this time share the console.
COMPANY_SECONDS = 60


class Lanes:
    def __init__(self) -> None:
        self._locks: dict[Hashable, asyncio.Lock] = {}
        self._calls: Counter[Hashable] = Counter()
        self._last: tuple[Hashable, float] = (None, -COMPANY_SECONDS)
        self._is_shared_until = 0.0

    @property
    def is_shared(self) -> bool:
        return time.monotonic() < self._is_shared_until

    @asynccontextmanager
    async def turn_of(self, caller: Hashable) -> AsyncIterator[Callable[[], None]]:
        """Gives a function that ends the turn early."""
        if self._last[0] != caller:
            self._is_shared_until = self._last[1] + COMPANY_SECONDS
        self._last = (caller, time.monotonic())
        lock = self._locks.setdefault(caller, asyncio.Lock())
        self._calls[caller] += 1
        held = []

        def end() -> None:
            if held:
                held.pop().cancel()
                lock.release()

        try:
            await lock.acquire()
            held.append(asyncio.get_running_loop().call_later(TURN_SECONDS, end))
            yield end
        finally:
            end()
            self._calls[caller] -= 1
            if not self._calls[caller]:
                del self._calls[caller], self._locks[caller]
