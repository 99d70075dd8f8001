"""One request, from the agent's side. No step raises for what the console says or fails to say."""

import asyncio
import math
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from mayrun._connection import Connection
from mayrun._errors import MayrunError, Refused, Throttled, Unreachable, logger
from mayrun._models import PENDING, STAGES, Block, Call, Context, Opened, Report, parsed, stage_of

CONTEXT_LENGTH = 20_000
REQUESTER_LENGTH = 200
WITHDRAW_SECONDS = 5
# A run that ends by then needs no socket.
QUICK_RUN_SECONDS = 1
# How soon a call that is given up asks for the id of a request whose answer is being held.
LOOK_UP_SECONDS = 0.05
# However short a call's `wait`, a run has this long to end within that call.
RUN_GRACE_SECONDS = 5
_STILL_WAITING = "Nothing was rejected and nothing failed. Make the same call again for its result."
_ASK_AGAIN = "Make the same call again later. It will not run twice."
_FOR_A_PERSON = ("pending", "awaiting_release")
_UNDER_WAY = ("approved", "queued", "running")
_STARTED = ("queued", "running", "awaiting_release")
_WITHDRAWN = "The code did not run. The agent withdrew it."
_SESSION_ENDS = ("session_ended", "bad_token", "token_expired")

# Told, in a sentence, each time that a request reaches another stage.
OnProgress = Callable[[str], None]


class Exchange:
    def __init__(
        self,
        connection: Connection,
        session: Opened,
        blocks: Sequence[Block],
        context: Context,
        call: Call,
        on_progress: OnProgress | None,
        *,
        runs: bool,
    ) -> None:
        """If it `runs`, the console starts it in the same call where no person is needed."""
        self._connection = connection
        self._session = session
        self.blocks = tuple(blocks)
        self._context = context
        self._on_progress = on_progress
        self._stage = ""
        self._submitting: asyncio.Task[None] | None = None
        self._call = call
        self._runs = runs
        self._key = call.key or (None if call.joins else uuid.uuid4().hex)
        self._lets_go_at = math.inf if call.wait is None else time.monotonic() + call.wait
        self._run_began_at = math.inf
        # The console may have it, though its id never came back.
        self._is_unanswered = False
        self.may_have_run = False
        self._is_withdrawn = False
        self._unwanted = asyncio.Event()
        self._reported_at = 0.0
        self._logged: set[bool] = set()
        self.report = Report(status="held", final=False)
        # Done once the console has it.
        self.arrived: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        # The console may still hold it open, and so hold up the session's next request.
        self.is_abandoned = False
        self.passing_fault = ""
        self.is_durable = session.is_keyed or call.joins or call.wait is not None

    @property
    def url(self) -> str | None:
        return self._connection.address.url + self.report.page if self.report.page else None

    @property
    def path(self) -> str:
        return f"/requests/{self.report.id}"

    @property
    def is_submitted(self) -> bool:
        return self._submitting is not None

    @property
    def is_moving(self) -> bool:
        """It needs no person just now, so the session's next request may soon have its turn."""
        return not self.report.final and (not self.report.id or self.report.status in _UNDER_WAY)

    @property
    def has_a_time_limit(self) -> bool:
        return self._call.wait is not None

    @property
    def is_out_of_date(self) -> bool:
        """Whether a call with a key of its own may have been given an old result by its code."""
        return bool(self._call.key) and self._call.joins and self.report.is_overtaken

    def is_out_of_time(self, *, is_held_up: bool, is_behind_a_run: bool) -> bool:
        """It `is_held_up` if it cannot even be sent until other requests have ended."""
        now, status = time.monotonic(), self.report.status
        if now >= self._lets_go_at and not (self.report.id or is_held_up):
            # The console's answer is awaited, but not the end of a limit on calls.
            self._unwanted.set()
            return False
        if self._call.sees_runs_out and status == "held" and is_behind_a_run:
            self._lets_go_at = max(self._lets_go_at, now + QUICK_RUN_SECONDS)
        if status not in _UNDER_WAY:
            return now >= self._lets_go_at
        grace = math.inf if self._call.sees_runs_out else RUN_GRACE_SECONDS
        return now >= max(self._lets_go_at, self._run_began_at + grace)

    async def is_known(self) -> bool:
        """Whether `review` would join a request that the console has."""
        if self._call.request_id:
            return True
        if not (self._call.key or self._call.joins):
            return False
        return await self._find() is not None

    async def review(self) -> None:
        """Return once it is approved, or never will be."""
        self._submitting = asyncio.create_task(self._submit())
        # Shielded, because withdrawing it needs the id that this call brings back.
        await asyncio.shield(self._submitting)
        try:
            await self._wait_until(lambda report: report.status not in ("held", "pending"))
        except MayrunError as error:
            self.fail(error)

    def fail(self, error: MayrunError) -> None:
        if self.is_durable and isinstance(error, Unreachable | Throttled):
            self.passing_fault = str(error)
            # An earlier call may have run it.
            self._give_up("error", f"There is no result yet. {error} {_ASK_AGAIN}", error)
        elif self.may_have_run:
            self._give_up("unknown", f"Outcome unknown: the code may have run. {error}", error)
        else:
            self._give_up("error", f"The code did not run. {error}", error)

    async def run(self) -> None:
        if self.report.final:
            return
        # Calls that share a request share its one run.
        call = {"key": self.report.id, "digest": self.report.digest, "wait": QUICK_RUN_SECONDS}
        self.may_have_run, self._run_began_at = True, min(self._run_began_at, time.monotonic())
        try:
            if self.report.status == "approved":
                self._take(await self._connection.call("POST", f"{self.path}/run", call))
            await self._wait_until(lambda report: report.final)
        except MayrunError as error:
            self.may_have_run = not (_had_no_effect(error) and self.report.status == "approved")
            self.fail(error)

    async def reply(self, text: str) -> None:
        """Answer the question that it ended with. Unlike the other steps, it raises MayrunError."""
        body = {"text": _shortened(text, CONTEXT_LENGTH)}
        await self._connection.call("POST", f"{self.path}/reply", body)

    async def let_go(self) -> None:
        """Stop waiting, and leave the request as it is."""
        self._unwanted.set()
        if self._submitting:
            with suppress(TimeoutError):
                async with asyncio.timeout(WITHDRAW_SECONDS):
                    await self._learn_its_id(self._submitting)
            self._submitting.cancel()
        if not (report := self.report).final:
            stage = stage_of(report.status)
            said = [f"Still waiting. {stage}.", report.message * (report.status == "held")]
            self._give_up(PENDING, " ".join(filter(None, [*said, _STILL_WAITING])))

    async def collect(self) -> None:
        """Tell the console that the result has arrived. It raises MayrunError."""
        await self._connection.call("POST", f"{self.path}/collect", patience=WITHDRAW_SECONDS)

    async def withdraw(self) -> None:
        """Take it back, or stop it if it is running."""
        self._is_withdrawn = True
        self._unwanted.set()
        with suppress(MayrunError, TimeoutError):
            async with asyncio.timeout(WITHDRAW_SECONDS):
                if self._submitting and not self._submitting.done():
                    await self._learn_its_id(self._submitting)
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
        if self.may_have_run:
            self._give_up("unknown", "Outcome unknown: it was cancelled, but may have run.")
        else:
            self._give_up("withdrawn", _WITHDRAWN)

    async def _submit(self) -> None:
        size = sum(len(block.code.encode(errors="replace")) for block in self.blocks)
        if size > (limit := self._session.limits.code_bytes):
            self.fail(MayrunError(f"The code is {size:,} bytes. The limit is {limit:,}."))
            return
        may_have_run_before = self.may_have_run
        body = self._sought() | {
            "requester": _shortened(self._context.requester, REQUESTER_LENGTH),
            "task": _shortened(self._context.task, CONTEXT_LENGTH),
            "explanation": _shortened(self._context.explanation, CONTEXT_LENGTH),
        }
        if self._call.wait is not None:
            body["durable"] = True

        def for_an_attempt() -> dict[str, Any]:
            # An attempt that is made after the caller has given up must start nothing.
            if not self._runs or self._unwanted.is_set():
                return body
            self.may_have_run = True
            return body | {"run": True, "wait": QUICK_RUN_SECONDS}

        self._is_unanswered = True
        path, known = f"{self._session.path}/requests", self._call.request_id
        asked = ("GET", f"/requests/{known}", None) if known else ("POST", path, for_an_attempt)
        try:
            self._take_first(await self._connection.call(*asked, unwanted=self._unwanted))
        except MayrunError as error:
            self._is_unanswered = not _had_no_effect(error)
            self.may_have_run = may_have_run_before or (
                self.may_have_run and _may_have_arrived(error)
            )
            if isinstance(error, Throttled) and self._is_withdrawn and not self.may_have_run:
                self._give_up("withdrawn", _WITHDRAWN, error)
            else:
                self.fail(error)

    async def _learn_its_id(self, submitting: asyncio.Task[None]) -> None:
        """The console holds its answer while the code runs, and that may have to be stopped."""
        pause = LOOK_UP_SECONDS
        while not (await asyncio.wait([submitting], timeout=pause))[0]:
            pause *= 2
            with suppress(MayrunError):
                if self.may_have_run and (found := await self._find()) and submitting.cancel():
                    self._take_first(found)
                    return

    async def _find(self) -> Any:
        try:
            path = f"{self._session.path}/requests/find"
            return await self._connection.call(
                "POST", path, self._sought(), unwanted=self._unwanted
            )
        except Refused as refusal:
            if refusal.code == "not_found":
                return None
            raise

    def _take_first(self, answer: Any) -> None:
        self.may_have_run = parsed(Report, answer).status in _STARTED
        self._is_unanswered = False
        self._take(answer)

    def _sought(self) -> dict[str, Any]:
        blocks = [asdict(block) for block in self.blocks]
        return {"key": self._key, "blocks": blocks} | ({"join": True} if self._call.joins else {})

    async def _wait_until(self, is_done: Callable[[Report], bool]) -> None:
        if not is_done(self.report):
            # Withdrawing again gives a report too, and no limit refuses it.
            poll = ("POST", f"{self.path}/withdraw") if self._is_withdrawn else ("GET", self.path)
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
        if not self.arrived.done():
            self.arrived.set_result(None)
        self._reported_at = time.monotonic()
        is_paused = report.status == "held" and report.message
        is_for_a_person = report.status in _FOR_A_PERSON
        # Once before the run, and once after it.
        if (is_for_a_person or is_paused) and self.may_have_run not in self._logged:
            self._logged.add(self.may_have_run)
            # A warning shows without any logging set-up, and nothing moves until someone looks.
            cause = f"{report.message} Waiting" if is_paused else STAGES[report.status]
            logger.warning("%s: %s", cause, self.url)
        if self._on_progress and (stage := STAGES.get(report.status, self._stage)) != self._stage:
            self._stage = stage
            self._on_progress(f"{stage}: {self.url}")
        return report

    def _give_up(self, status: str, message: str, cause: MayrunError | None = None) -> None:
        if isinstance(cause, Refused) and cause.code in _SESSION_ENDS:
            self.report.session_end = str(cause)
        self.is_abandoned = bool(self.report.id) or self._is_unanswered
        self.report = self.report.model_copy(
            update={"status": status, "final": True, "message": message, "is_durable": False}
        )


def _had_no_effect(error: MayrunError) -> bool:
    return isinstance(error, Refused) and not error.follows_silence


def _may_have_arrived(error: MayrunError) -> bool:
    return error.follows_silence if isinstance(error, Refused | Unreachable) else True


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 6] + " […]"
