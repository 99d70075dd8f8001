"""Which of a session's requests a caller is waiting for, and what becomes of the rest."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from mayrun._background import call_in
from mayrun._exchange import Exchange
from mayrun._models import Block, Opened

# How often a call with `wait` looks at the time.
TICK_SECONDS = 0.1
# For AutoGen's own agent to get from an approval to its executor.
HANDOVER_SECONDS = 1


class Cancellation(Protocol):
    """What is used of AutoGen's `CancellationToken`."""

    def is_cancelled(self) -> bool: ...

    def add_callback(self, callback: Callable[[], None]) -> None: ...


class Attendance:
    def __init__(self, opened: Opened) -> None:
        self._is_keyed = opened.is_keyed
        self._attending: dict[asyncio.Future[None], Exchange | None] = {}
        self._abandoned: list[Exchange] = []
        self._left = asyncio.get_running_loop().create_future()
        # Whether an upload or an undo waits for open requests, and so holds up every new one.
        self._is_closing = False
        # Each is kept for the next run of its blocks.
        self.approved: dict[tuple[Block, ...], Exchange] = {}
        self.end_reason = opened.session_end

    @property
    def is_busy(self) -> bool:
        return bool(self._attending)

    @property
    def is_idle(self) -> bool:
        return not (self._attending or self.approved)

    def twins_of(self, blocks: Sequence[Block]) -> list[list[asyncio.Future[None]]]:
        """For each call with that code, what shows that the console has it or never will."""
        calls, code = self._attending.items(), tuple(blocks)
        return [[done, each.arrived] for done, each in calls if each and each.blocks == code]

    @contextmanager
    def busy_with(self, exchange: Exchange | None) -> Iterator[None]:
        """Leaving waits for this, and so does an upload if there is a request."""
        done = asyncio.get_running_loop().create_future()
        self._attending[done] = exchange
        try:
            yield
        finally:
            del self._attending[done]
            done.set_result(None)

    async def attend(
        self,
        exchange: Exchange,
        step: Callable[[], Coroutine[Any, Any, None]],
        token: Cancellation | None,
    ) -> None:
        """Take a step, and drop the request if the token, the task or the session ends."""
        if token and token.is_cancelled():
            await self._drop(exchange)
            return
        loop = asyncio.get_running_loop()
        cancelled = loop.create_future()
        if token:
            token.add_callback(lambda: call_in(loop, cancelled.cancel))
        stepping = asyncio.create_task(step())
        with self.busy_with(exchange):
            try:
                is_in_time = await self._wait_for(exchange, [stepping, cancelled, self._left])
            except asyncio.CancelledError:
                stepping.cancel()
                await self._drop(exchange)
                raise
            else:
                if stepping.cancel():
                    await (self._drop(exchange) if is_in_time else exchange.let_go())
                else:
                    stepping.result()
                    self._take_stock(exchange)
            finally:
                cancelled.cancel()

    async def close_open_requests(self) -> None:
        """Wait for those that a caller attends to, and withdraw the rest."""
        try:
            while open_ones := [d for d, e in self._attending.items() if e and e.is_submitted]:
                self._is_closing = True
                await asyncio.wait(open_ones)
                if self.approved:
                    await asyncio.sleep(HANDOVER_SECONDS)
        finally:
            self._is_closing = False
        await self.withdraw_stale()

    async def withdraw_stale(self) -> None:
        # The console takes a session's requests one at a time, so these would hold the next up.
        stale = [*self.approved.values(), *self._abandoned]
        self.approved, self._abandoned = {}, []

        async def withdraw(exchange: Exchange) -> None:
            with self.busy_with(exchange):
                await self._withdraw(exchange)

        if stale:
            await asyncio.gather(*map(withdraw, stale))

    async def drop_all(self) -> None:
        """From now on, no step is waited for. Returns once the calls under way have ended."""
        self._left.set_result(None)
        if self._attending:
            await asyncio.wait(list(self._attending))

    async def _wait_for(self, exchange: Exchange, ends: Sequence[asyncio.Future[None]]) -> bool:
        """False if the call's `wait` is over before any of them is."""
        timeout = TICK_SECONDS if exchange.has_a_time_limit else None
        while not (await asyncio.wait(ends, timeout=timeout, return_when="FIRST_COMPLETED"))[0]:
            others = [each for each in self._attending.values() if each and each is not exchange]
            is_held_up = self._is_closing and not exchange.is_submitted
            if is_held_up:
                # Those that wait to be sent, as this one does, are not on the move.
                others = [each for each in others if each.is_submitted]
            is_behind_a_run = any(each.is_moving for each in others)
            if exchange.is_out_of_time(is_held_up=is_held_up, is_behind_a_run=is_behind_a_run):
                return False
        return True

    async def _drop(self, exchange: Exchange) -> None:
        await (exchange.let_go() if self._is_keyed else self._withdraw(exchange))

    async def _withdraw(self, exchange: Exchange) -> None:
        await exchange.withdraw()
        self._take_stock(exchange)

    def _take_stock(self, exchange: Exchange) -> None:
        self.end_reason = self.end_reason or exchange.report.session_end
        if exchange.is_abandoned and not exchange.is_durable:
            self._abandoned.append(exchange)
