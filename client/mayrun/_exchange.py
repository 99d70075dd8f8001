"""One request, from the agent's side. No step raises for what the console says or fails to say."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from mayrun._connection import Connection
from mayrun._errors import MayrunError, Refused, Throttled, logger
from mayrun._models import Block, Context, Opened, Report, parsed

CONTEXT_LENGTH = 20_000
REQUESTER_LENGTH = 200
WITHDRAW_SECONDS = 5
# A run that ends by then needs no socket.
QUICK_RUN_SECONDS = 1
_WITHDRAWN = "The code did not run. The agent withdrew it."
_SESSION_ENDS = ("session_ended", "bad_token", "token_expired")
_STAGES = {
    "held": "Waiting for its turn",
    "pending": "Waiting for a reviewer",
    "queued": "Waiting for a sandbox",
    "running": "Running",
    "awaiting_release": "The code has run. Waiting for a reviewer to release its result",
}

# Told, in a sentence, each time that a request reaches another stage.
OnProgress = Callable[[str], None]


class Exchange:
    def __init__(
        self,
        connection: Connection,
        session: Opened,
        blocks: Sequence[Block],
        context: Context,
        on_progress: OnProgress | None,
    ) -> None:
        self._connection = connection
        self._session = session
        self._blocks = blocks
        self._context = context
        self._on_progress = on_progress
        self._stage = ""
        self._submitting: asyncio.Task[None] | None = None
        self._key = uuid.uuid4().hex
        # The console may have it, though its id never came back.
        self._is_unanswered = False
        self._may_have_run = False
        self._withdrawn = asyncio.Event()
        self._reported_at = 0.0
        self._logged: set[bool] = set()
        self.report = Report(status="held", final=False)
        # The console may still hold it open, and so hold up the session's next request.
        self.is_abandoned = False

    @property
    def url(self) -> str | None:
        return self._connection.address.url + self.report.page if self.report.page else None

    @property
    def path(self) -> str:
        return f"/requests/{self.report.id}"

    @property
    def is_submitted(self) -> bool:
        return self._submitting is not None

    async def review(self) -> None:
        """Return once it is approved, or never will be."""
        self._submitting = asyncio.create_task(self._submit())
        # Shielded, because withdrawing it needs the id that this call brings back.
        await asyncio.shield(self._submitting)
        try:
            await self._wait_until(lambda report: report.final or report.status == "approved")
        except MayrunError as error:
            self.fail(error)

    def fail(self, error: MayrunError) -> None:
        self._give_up("error", f"The code did not run. {error}", error)

    async def run(self) -> None:
        if self.report.final:
            return
        call = {"key": uuid.uuid4().hex, "digest": self.report.digest, "wait": QUICK_RUN_SECONDS}
        self._may_have_run = True
        try:
            self._take(await self._connection.call("POST", f"{self.path}/run", call))
            await self._wait_until(lambda report: report.final)
        except MayrunError as error:
            if _had_no_effect(error) and self.report.status == "approved":
                self.fail(error)
            else:
                self._give_up("unknown", f"Outcome unknown: the code may have run. {error}", error)

    async def reply(self, text: str) -> None:
        """Answer the question that it ended with. Unlike the other steps, it raises MayrunError."""
        body = {"text": _shortened(text, CONTEXT_LENGTH)}
        await self._connection.call("POST", f"{self.path}/reply", body)

    async def withdraw(self) -> None:
        """Take it back, or stop it if it is running."""
        self._withdrawn.set()
        with suppress(MayrunError, TimeoutError):
            async with asyncio.timeout(WITHDRAW_SECONDS):
                if self._submitting and not self._submitting.done():
                    await asyncio.shield(self._submitting)
                elif self._is_unanswered:
                    await self._submit()
                if self.report.id:
                    self._take(await self._connection.call("POST", f"{self.path}/withdraw"))
                    self.is_abandoned = False
                    await self._wait_until(lambda report: report.final)
        if self._submitting:
            self._submitting.cancel()
        if self.report.final:
            return
        if self._may_have_run:
            self._give_up("unknown", "Outcome unknown: it was cancelled, but may have run.")
        else:
            self._give_up("withdrawn", _WITHDRAWN)

    async def _submit(self) -> None:
        size = sum(len(block.code.encode(errors="replace")) for block in self._blocks)
        if size > (limit := self._session.limits.code_bytes):
            self.fail(MayrunError(f"The code is {size:,} bytes. The limit is {limit:,}."))
            return
        body = {
            "key": self._key,
            "blocks": [asdict(block) for block in self._blocks],
            "requester": _shortened(self._context.requester, REQUESTER_LENGTH),
            "task": _shortened(self._context.task, CONTEXT_LENGTH),
            "explanation": _shortened(self._context.explanation, CONTEXT_LENGTH),
        }
        self._is_unanswered = True
        path = f"{self._session.path}/requests"
        try:
            self._take(await self._connection.call("POST", path, body, unwanted=self._withdrawn))
            self._is_unanswered = False
        except MayrunError as error:
            self._is_unanswered = not _had_no_effect(error)
            if isinstance(error, Throttled) and self._withdrawn.is_set():
                self._give_up("withdrawn", _WITHDRAWN, error)
            else:
                self.fail(error)

    async def _wait_until(self, is_done: Callable[[Report], bool]) -> None:
        if not is_done(self.report):
            # Withdrawing again gives a report too, and no limit refuses it.
            withdrawing = self._withdrawn.is_set()
            poll = ("POST", f"{self.path}/withdraw") if withdrawing else ("GET", self.path)
            await self._connection.watch(
                self.path, lambda answer: is_done(self._take(answer)), self._patience, poll
            )

    def _patience(self) -> float:
        """The console may be away for as long as the request can last."""
        left = self.report.seconds_left
        if left is None:
            return self._connection.address.patience + self._session.timeout
        return max(self._connection.address.patience, left - (time.monotonic() - self._reported_at))

    def _take(self, answer: Any) -> Report:
        self.report = report = parsed(Report, answer)
        self._reported_at = time.monotonic()
        is_paused = report.status == "held" and report.message
        is_for_a_person = report.status in ("pending", "awaiting_release")
        # Once before the run, and once after it.
        if (is_for_a_person or is_paused) and self._may_have_run not in self._logged:
            self._logged.add(self._may_have_run)
            # A warning shows without any logging set-up, and nothing moves until someone looks.
            cause = f"{report.message} Waiting" if is_paused else _STAGES[report.status]
            logger.warning("%s: %s", cause, self.url)
        if self._on_progress and (stage := _STAGES.get(report.status, self._stage)) != self._stage:
            self._stage = stage
            self._on_progress(f"{stage}: {self.url}")
        return report

    def _give_up(self, status: str, message: str, cause: MayrunError | None = None) -> None:
        if isinstance(cause, Refused) and cause.code in _SESSION_ENDS:
            self.report.session_end = str(cause)
        self.is_abandoned = bool(self.report.id) or self._is_unanswered
        self.report = self.report.model_copy(
            update={"status": status, "final": True, "message": message}
        )


def _had_no_effect(error: MayrunError) -> bool:
    return isinstance(error, Refused) and not error.follows_silence


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 6] + " […]"
