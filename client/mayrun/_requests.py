"""An open session's requests: each has its files sent, is reviewed and run, and gives a result."""

import asyncio
import io
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mayrun._attendance import Attendance, Cancellation
from mayrun._connection import Connection
from mayrun._errors import MayrunError, Refused, logger
from mayrun._exchange import WITHDRAW_SECONDS, Exchange, OnProgress
from mayrun._files.sync import Sync
from mayrun._models import ASKED, PENDING, Block, Call, Context, Opened, Report, Summary, parsed
from mayrun._results import File, Result, masked, with_notes

POLL_SECONDS = 3
# As the `timeout` command reports it, and AutoGen's own executors.
TIMED_OUT_EXIT_CODE = 124
_NOT_YET = "The changes have not reached work_dir yet, and will be fetched again."
_IN_THE_WAY = (
    "The user's files have changed, and cannot go up while an earlier request of this session is "
    "open. Repeat that call until it has ended, or withdraw it."
)
_NO_KEY = (
    "Leaving a session with no key withdraws the requests that are still pending. "
    "To collect one later, give `console.session` a `key`."
)
_OUT_OF_DATE = (
    "This is the result of an earlier call with the same code, which nobody had read. Other code "
    "has run since. To run this code again, make a new call."
)


class Requests:
    def __init__(self, connection: Connection, opened: Opened, files: Sync) -> None:
        self._connection = connection
        self._opened = opened
        self._files = files
        self._calls = Attendance(opened)
        # Those whose question has had no reply, and no request since.
        self._asked: list[Exchange] = []
        self._leaving: asyncio.Task[None] | None = None
        # Held while files go up or a run is undone, which no request may be open for.
        self._turn = asyncio.Lock()
        self._polling: asyncio.Task[None] | None = None
        self._masked_names: dict[str, str] = {}
        # Whether the console may hold a request that no call is waiting for.
        self._may_rejoin = opened.is_keyed
        # The requests whose last result was `pending`.
        self._pending: set[str] = set()
        # Results that have been handed over, which the console has not heard yet.
        self._collected: list[Exchange] = []

    @property
    def end_reason(self) -> str:
        return self._calls.end_reason

    @property
    def instructions(self) -> str:
        return self._files.instructions

    @property
    def is_confidential(self) -> bool:
        return self._files.is_confidential

    @property
    def timeout(self) -> int:
        return self._opened.timeout

    @property
    def owes_a_reply(self) -> bool:
        return bool(self._asked)

    async def approve(
        self, blocks: Sequence[Block], context: Context, token: Cancellation, call: Call
    ) -> Report:
        """An approval is kept for the next `run` of the same blocks."""
        exchange = await self._review(blocks, context, token, call, runs=False)
        if exchange.report.is_approved:
            self._calls.approved[tuple(blocks)] = exchange
        else:
            await self._collect(exchange)
        return exchange.report

    async def run(
        self,
        blocks: Sequence[Block],
        context: Context,
        token: Cancellation | None,
        on_progress: OnProgress | None,
        call: Call,
    ) -> Result:
        exchange = self._calls.approved.pop(tuple(blocks), None)
        exchange = exchange or await self._review(blocks, context, token, call, on_progress)
        with self._calls.busy_with(exchange):
            if not (exchange.report.is_approved or exchange.may_have_run):
                await self._collect(exchange)
                return self._result(exchange)
            if not exchange.report.final:
                await self._attend(exchange, exchange.run, token)
            delay = await self._bring_back(exchange)
            await self._collect(exchange)
            return self._result(exchange, delay)

    async def summary(self) -> Summary:
        """With the requests whose results nobody has collected."""
        await self._confirm_collected()
        return parsed(Summary, await self._connection.call("GET", self._opened.path))

    async def withdraw(self, key: str | None) -> int:
        """Those that are open, whichever process sent them. Returns how many there were."""
        with self._calls.busy_with(None):
            summary = parsed(Summary, await self._connection.call("GET", self._opened.path))
            chosen = [each for each in summary.requests if key in (None, each.key) and each.is_open]
            # The last first, or each would get its turn as the one before it went.
            for each in reversed(chosen):
                await self._connection.call("POST", f"/requests/{each.id}/withdraw")
        self._pending -= {each.id for each in chosen}
        return len(chosen)

    async def end(self) -> None:
        """It works after leaving too."""
        async with aclosing(await Connection.to(self._connection.address)) as connection:
            await connection.call("DELETE", self._opened.path)
        self._calls.end_reason = self.end_reason or "The agent ended the session."

    async def reply(self, text: str) -> None:
        if not self._asked:
            raise MayrunError("No reviewer's question is waiting for a reply.")
        with self._calls.busy_with(None):
            for exchange in list(self._asked):
                await exchange.reply(text)
                self._forget([exchange])

    async def add(self, inputs: Sequence[Path]) -> None:
        with self._calls.busy_with(None):
            async with self._turn:
                await self._send_files(inputs)

    async def store(self, content: bytes) -> str:
        path, kind = f"{self._opened.path}/contents", "application/octet-stream"
        with self._calls.busy_with(None):
            stored = await self._connection.upload("POST", path, io.BytesIO(content), kind)
        return str(stored["sha256"])

    async def fetch(self, sha256: str) -> bytes:
        content = io.BytesIO()
        with self._calls.busy_with(None):
            await self._connection.download(f"{self._opened.path}/files/{sha256}", content)
        return content.getvalue()

    async def undo(self) -> tuple[str, ...]:
        with self._calls.busy_with(None):
            async with self._turn:
                # The user's edits go first, since an undo keeps what was sent after its run.
                await self._send_files()
                await self._calls.close_open_requests()
                changes = await self._files.undo()
                try:
                    await self._files.catch_up()
                except MayrunError as error:
                    raise MayrunError(f"The run is undone. {_NOT_YET} {error}") from None
                if refusal := self._files.refusal:
                    raise MayrunError(f"The undo did not reach work_dir. {refusal.message}")
        return tuple(sorted({change.path for change in changes if change.kind == "file"}))

    async def leave(self) -> None:
        """Only the first call does anything. Each waits until it is done."""
        self._leaving = self._leaving or asyncio.create_task(self._leave())
        await asyncio.shield(self._leaving)

    async def _leave(self) -> None:
        if self._polling:
            self._polling.cancel()
        has_answered = False
        try:
            if self._files.refusal and self._calls.is_idle:
                # The record must not end by saying that the folder has these changes.
                with suppress(MayrunError, TimeoutError):
                    async with asyncio.timeout(WITHDRAW_SECONDS):
                        await self._files.send()
            if not self._opened.is_keyed:
                if self._pending:
                    logger.warning(_NO_KEY)
                async with asyncio.timeout(WITHDRAW_SECONDS):
                    await self._connection.call("DELETE", self._opened.path)
            has_answered = True
        except (MayrunError, TimeoutError):
            logger.warning("The console did not confirm the session's end. Nothing more will run.")
        finally:
            await self._calls.drop_all()
            if self._polling:
                await asyncio.wait([self._polling])
            try:
                if has_answered:
                    patience = 0 if self._opened.is_keyed else None
                    await self._files.catch_up(ask=True, patience=patience)
            except MayrunError as error:
                logger.warning("%s", error)
            finally:
                if self._files.is_behind:
                    url = self._connection.address.url + self._opened.page
                    logger.warning("work_dir may lack the latest changes. They are at %s", url)
                await self._connection.aclose()

    async def _review(
        self,
        blocks: Sequence[Block],
        context: Context,
        token: Cancellation | None,
        call: Call,
        on_progress: OnProgress | None = None,
        *,
        runs: bool = True,
    ) -> Exchange:
        await self._calls.withdraw_stale()
        twins = self._calls.twins_of(blocks)
        self._may_rejoin |= call.wait is not None
        # Two calls at once with keys of their own are two requests, whatever their code.
        joins = call.key is None or (call.joins and not twins)
        call = replace(call, joins=self._may_rejoin and joins)
        exchange = Exchange(
            self._connection, self._opened, blocks, context, call, on_progress, runs=runs
        )

        async def review() -> None:
            # An earlier twin may join by its code, so it must not find this request there.
            for twin in twins if self._may_rejoin else ():
                await asyncio.wait(twin, return_when="FIRST_COMPLETED")
            try:
                await self._confirm_collected()
                async with self._turn:
                    await self._send_files_for(exchange)
            except MayrunError as error:
                exchange.fail(error)
            else:
                await exchange.review()

        asked = list(self._asked)
        await self._attend(exchange, review, token)
        if exchange.report.id:
            # The console took its words as their reply.
            self._forget(asked)
        if exchange.report.status == ASKED:
            self._asked.append(exchange)
        return exchange

    async def _attend(
        self,
        exchange: Exchange,
        step: Callable[[], Coroutine[Any, Any, None]],
        token: Cancellation | None,
    ) -> None:
        """If the task is cancelled, what the run did until then still comes back."""
        with self._calls.busy_with(exchange):
            try:
                await self._calls.attend(exchange, step, token)
            except asyncio.CancelledError:
                with suppress(TimeoutError):
                    async with asyncio.timeout(WITHDRAW_SECONDS):
                        if exchange.may_have_run or exchange.report.has_run:
                            await self._bring_back(exchange)
                raise

    async def _collect(self, exchange: Exchange) -> None:
        if exchange.report.is_durable:
            self._collected.append(exchange)
            with suppress(MayrunError):
                await self._confirm_collected()

    async def _confirm_collected(self) -> None:
        """Until then, the same code would join the old request and not run."""
        for exchange in list(self._collected):
            await exchange.collect()
            self._collected = [each for each in self._collected if each is not exchange]

    def _forget(self, answered: Sequence[Exchange]) -> None:
        self._asked = [each for each in self._asked if each not in answered]

    async def _send_files_for(self, exchange: Exchange) -> None:
        """A request that is only joined keeps the files that it was judged with."""
        if not self._may_rejoin:
            await self._send_files()
        elif await self._has_edits() and not await exchange.is_known():
            try:
                await self._send_files()
            except Refused as refusal:
                if refusal.code != "conflict":
                    raise
                # Another process may have just sent the same call.
                if not await exchange.is_known():
                    raise MayrunError(_IN_THE_WAY) from None

    async def _has_edits(self) -> bool:
        with suppress(MayrunError):
            await self._files.catch_up(ask=self._opened.is_keyed, patience=0)
        return await self._files.has_edits()

    async def _send_files(self, inputs: Sequence[Path] = ()) -> None:
        """Bring the workspace up to date with work_dir, so that no code sees stale files."""
        if await self._has_edits() or inputs:
            await self._calls.close_open_requests()
            await self._files.send(inputs)

    async def _bring_back(self, exchange: Exchange) -> str:
        """Return why the run's changes are still on their way, if they are."""
        self._files.hear(None if exchange.is_abandoned else exchange.report.workspace)
        if self._files.may_fall_behind and not (self._polling or self._leaving):
            self._polling = asyncio.create_task(self._poll())
        if exchange.is_abandoned:
            return ""
        try:
            await self._files.catch_up()
        except MayrunError as error:
            logger.warning("%s %s", _NOT_YET, error)
            return f"{_NOT_YET} {error}"
        return ""

    async def _poll(self) -> None:
        """Finds a reviewer's undo, and changes that could not be fetched before."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if not self._calls.is_busy:
                    await self._files.catch_up(ask=True, patience=0)
                # At once, so that a reviewer does not go on believing that the folder changed.
                if self._files.refusal and self._calls.is_idle:
                    async with self._turn:
                        await self._send_files()
            except MayrunError as error:
                if isinstance(error, Refused) and error.code in ("bad_token", "token_expired"):
                    return

    def _result(self, exchange: Exchange, delay: str = "") -> Result:
        report = exchange.report
        (self._pending.add if report.status == PENDING else self._pending.discard)(report.id)
        refusal = self._files.why_refused(report)
        if report.status == "finished" and report.exit_code is not None:
            exit_code = report.exit_code or int(bool(refusal))
        else:
            exit_code = TIMED_OUT_EXIT_CODE if report.status == "timed_out" else 1
        notes = self._files.take_notes() if report.has_run else []
        notes += [_OUT_OF_DATE] * exchange.is_out_of_date
        notes = list(dict.fromkeys([*notes, refusal or delay]))
        self._masked_names |= report.masked_names
        notes = [masked(note, self._masked_names) for note in notes]
        is_news = report.session_end != self._opened.session_end
        if report.session_end and is_news and report.session_end not in report.message:
            notes = [*notes, f"{report.session_end} No more code will run."]
        files = [change for change in report.changes if change.kind == "file"]
        address = self._connection.address
        return Result(
            status=report.status,
            exit_code=exit_code,
            output=with_notes("\n".join(filter(None, [report.message, report.output])), notes),
            files={
                file.path: File(file.path, file.size, file.sha256, (address, self._opened.path))
                for file in files
                if file.change != "deleted"
            },
            deleted=tuple(file.path for file in files if file.change == "deleted"),
            url=exchange.url,
            _is_refused=bool(refusal),
            _masked_names=report.masked_names,
            _passing_fault=exchange.passing_fault,
        )
