"""An open session's requests: reviewed, run, and withdrawn when nobody wants them any more."""

import asyncio
import logging
import tarfile
import tempfile
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, Protocol

from mayrun._connection import Connection
from mayrun._errors import MayrunError
from mayrun._exchange import WITHDRAW_SECONDS, Block, Context, Exchange, OnProgress
from mayrun._reports import Opened, Report
from mayrun._results import File, Result
from mayrun._workspace import Workspace

logger = logging.getLogger("mayrun")

NOTES_SHOWN = 5
# As the `timeout` command reports it, and AutoGen's own executors.
TIMED_OUT_EXIT_CODE = 124


class Cancellation(Protocol):
    """What is used of AutoGen's `CancellationToken`."""

    def is_cancelled(self) -> bool: ...

    def add_callback(self, callback: Callable[[], None]) -> None: ...


class Requests:
    def __init__(self, connection: Connection, opened: Opened, workspace: Workspace) -> None:
        self._connection = connection
        self._opened = opened
        self._workspace = workspace
        self._approved: dict[tuple[Block, ...], Exchange] = {}
        self._abandoned: list[Exchange] = []
        self._left = asyncio.get_running_loop().create_future()
        self._leaving: asyncio.Task[None] | None = None
        self._attending: set[asyncio.Future[None]] = set()
        # Changes reach work_dir in the order in which they were made.
        self._syncing = asyncio.Lock()
        self.end_reason = ""

    async def approve(
        self, blocks: Sequence[Block], context: Context, token: Cancellation
    ) -> Report:
        """An approval is kept for the next `run` of the same blocks."""
        exchange = await self._review(blocks, context, token)
        if not exchange.report.final:
            self._approved[tuple(blocks)] = exchange
        return exchange.report

    async def run(
        self,
        blocks: Sequence[Block],
        context: Context,
        token: Cancellation | None,
        on_progress: OnProgress | None,
    ) -> Result:
        exchange = self._approved.pop(tuple(blocks), None)
        exchange = exchange or await self._review(blocks, context, token, on_progress)
        if not exchange.report.final:
            await self._attend(exchange, exchange.run, token)
        return self._result(exchange, await self._bring_back(exchange))

    async def leave(self) -> None:
        """Only the first call does anything. Each waits until it is done."""
        self._leaving = self._leaving or asyncio.create_task(self._leave())
        await asyncio.shield(self._leaving)

    async def _leave(self) -> None:
        try:
            async with asyncio.timeout(WITHDRAW_SECONDS):
                await self._connection.call("DELETE", self._opened.path)
        except (MayrunError, TimeoutError):
            logger.warning("The console did not confirm the session's end. Nothing more will run.")
        finally:
            self._left.set_result(None)
            if self._attending:
                await asyncio.wait(self._attending)
            async with self._syncing:
                await self._connection.close()

    async def _review(
        self,
        blocks: Sequence[Block],
        context: Context,
        token: Cancellation | None,
        on_progress: OnProgress | None = None,
    ) -> Exchange:
        # The console takes a session's requests one at a time, so these would hold this one up.
        stale = [*self._approved.values(), *self._abandoned]
        self._approved, self._abandoned = {}, []
        if stale:
            await asyncio.gather(*map(self._withdraw, stale))
        exchange = Exchange(self._connection, self._opened, blocks, context, on_progress)
        await self._attend(exchange, exchange.review, token)
        return exchange

    async def _attend(
        self,
        exchange: Exchange,
        step: Callable[[], Coroutine[Any, Any, None]],
        token: Cancellation | None,
    ) -> None:
        """Take a step, and withdraw the request if the token, the task or the session ends."""
        if token and token.is_cancelled():
            await self._withdraw(exchange)
            return
        done = asyncio.get_running_loop().create_future()
        self._attending.add(done)
        cancelled = _when_cancelled(token)
        stepping = asyncio.create_task(step())
        try:
            await asyncio.wait([stepping, cancelled, self._left], return_when="FIRST_COMPLETED")
        except asyncio.CancelledError:
            stepping.cancel()
            await self._withdraw(exchange)
            raise
        else:
            if stepping.cancel():
                await self._withdraw(exchange)
            else:
                stepping.result()
                self._take_stock(exchange)
        finally:
            cancelled.cancel()
            self._attending.discard(done)
            done.set_result(None)

    async def _withdraw(self, exchange: Exchange) -> None:
        await exchange.withdraw()
        self._take_stock(exchange)

    def _take_stock(self, exchange: Exchange) -> None:
        self.end_reason = self.end_reason or exchange.report.session_end
        if exchange.is_abandoned:
            self._abandoned.append(exchange)

    async def _bring_back(self, exchange: Exchange) -> list[str]:
        changes = exchange.report.changes
        if not changes or self._workspace.work_dir is None or self._left.done():
            return []
        async with self._syncing:
            try:
                with tempfile.TemporaryFile() as archive:
                    await self._connection.download(f"{exchange.path}/files", archive)
                    notes = await asyncio.to_thread(self._workspace.bring_back, changes, archive)
            except (MayrunError, OSError, tarfile.TarError) as error:
                notes = [f"The changed files could not be brought back to work_dir: {error}"]
        for note in notes:
            logger.warning("%a", note)
        return notes[:NOTES_SHOWN]

    def _result(self, exchange: Exchange, notes: list[str]) -> Result:
        report = exchange.report
        if report.status == "finished" and report.exit_code is not None:
            exit_code = report.exit_code
        else:
            exit_code = TIMED_OUT_EXIT_CODE if report.status == "timed_out" else 1
        if report.session_end and report.session_end not in report.message:
            notes = [*notes, f"{report.session_end} No more code will run."]
        files = [change for change in report.changes if change.kind == "file"]
        address = self._connection.address
        return Result(
            status=report.status,
            exit_code=exit_code,
            output="\n".join(filter(None, [report.message, report.output, *notes])),
            files={
                file.path: File(file.path, file.size, file.sha256, address, self._opened.path)
                for file in files
                if file.change != "deleted"
            },
            deleted=tuple(file.path for file in files if file.change == "deleted"),
            url=exchange.url,
        )


def _when_cancelled(token: Cancellation | None) -> asyncio.Future[None]:
    """A token may be cancelled from any thread, and long after this loop has closed."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[None] = loop.create_future()

    def notify() -> None:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(future.cancel)

    if token:
        token.add_callback(notify)
    return future
