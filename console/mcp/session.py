"""A session as one tool call sees it. While it waits it holds no thread and no connection."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from channels.db import DatabaseSyncToAsync
from django.db.models import QuerySet
from django.utils import timezone

from approvals import limits
from approvals.actions import executions, series, submissions, tokens
from approvals.db import disk_full, wakeups
from approvals.errors import CannotRecord, SessionEnded, cannot_record
from approvals.files.store import TeamFiles
from approvals.models import Request, Session, Status, Token
from approvals.models.requests import UNCOLLECTED
from approvals.models.status import OPEN
from approvals.queries.instructions import instructions_for
from console.api.listening import listening
from console.api.problems import DATABASE_FAULTS
from console.api.schemas import RequestOut
from console.mcp.options import Options
from mayrun._adapters.mcp.dialogue import RENEWED, Unread
from mayrun._connection import Address
from mayrun._errors import MayrunError
from mayrun._models import PENDING, Block, stage_of
from mayrun._results import File, Result

T = TypeVar("T")

# A wake-up can be lost.
READ_SECONDS = 3

_threads = ThreadPoolExecutor(6, "mcp")


async def _in_thread(work: Callable[..., T], *given: Any) -> T:
    return await DatabaseSyncToAsync(work, thread_sensitive=False, executor=_threads)(*given)


def session_of(token: Token, options: Options) -> Session | None:
    return token.sessions.filter(key=options.key, is_keyed=True).first()


class StoredSession:
    def __init__(self, token: Token, options: Options, console_url: str) -> None:
        self._token = token
        self._options = options
        self._console_url = console_url
        # The session's instructions, if this call is its first.
        self.news = ""
        self._finished: Request | None = None
        self.stage, self.has_moved = "Waiting for the console", asyncio.Event()

    @property
    def shows_pictures(self) -> bool:
        request = self._finished
        return self._options.pictures and not (request is None or request.session.is_confidential)

    async def unread(self) -> Sequence[Unread]:
        requests = await _in_thread(lambda: list(self._requests().filter(UNCOLLECTED)))
        return [Unread(str(each.id), each.is_open, each.agent_waits) for each in requests]

    async def latest(self) -> str | None:
        request = await _in_thread(self._requests().filter(erasure=None).last)
        return str(request.id) if request else None

    async def run(self, blocks: Sequence[Block], explanation: str, seconds: float) -> Result:
        deadline = time.monotonic() + seconds
        try:
            request = await _in_thread(self._submit, blocks, explanation)
        except SessionEnded as ended:
            return Result("error", 1, f"The code did not run. {ended}")
        return await self.collect(str(request.id), deadline - time.monotonic())

    async def collect(self, request_id: str, seconds: float) -> Result:
        deadline, id_ = time.monotonic() + seconds, UUID(request_id)
        try:
            async with listening(wakeups.request_group(id_)) as woken:
                while not (report := await _in_thread(self._attend, id_)).final:
                    url = self._console_url + report.page
                    stage = stage_of(report.status)
                    if (left := deadline - time.monotonic()) <= 0:
                        note = f" {report.message}" * (report.status == Status.HELD)
                        return Result(PENDING, 1, f"Still waiting. {stage}.{note}".strip(), url=url)
                    if self.stage != f"{stage}: {url}":
                        self.stage = f"{stage}: {url}"
                        self.has_moved.set()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(min(left, READ_SECONDS)):
                            await woken()
        finally:
            if self._finished is None:
                with suppress(*DATABASE_FAULTS):
                    await _in_thread(partial(submissions.note_hang_up, id_, "", answered=False))
        return self._result(report)

    async def withdraw(self) -> int:
        # The last first, or each would get its turn as the one before it went.
        requests = await _in_thread(lambda: list(self._requests().filter(status__in=OPEN)))
        for request in reversed(requests):
            await _in_thread(self._withdraw, request)
        return len(requests)

    async def read(self, file: File) -> bytes:
        return await _in_thread(self._read, file)

    async def confirm(self) -> None:
        """Call it as the reply goes out. Until then, the same call gets the same result."""
        if self._finished:
            with suppress(*DATABASE_FAULTS):
                await _in_thread(submissions.collect, self._finished)

    def _requests(self) -> QuerySet[Request]:
        own = Request.objects.filter(session__token=self._token, session__is_keyed=True)
        return own.filter(session__key=self._options.key).order_by("submitted_at")

    def _submit(self, blocks: Sequence[Block], explanation: str) -> Request:
        settings = self._options.model_dump(exclude={"wait", "pictures"})
        settings["datasets"] = settings.pop("dataset")
        session, is_renewed = series.open_or_renew(self._token, **settings)
        if not (session.ended_at or session.requests.exists()):
            self.news = f"{RENEWED}\n" * is_renewed + instructions_for(session)
        code = [(block.language, block.code) for block in blocks]
        context = submissions.Context(explanation=explanation[: limits.CONTEXT_LENGTH])
        manner = submissions.Manner(joins=True, run_asked_at=time.monotonic())
        return submissions.submit(session, None, code, context, manner)

    def _attend(self, request_id: UUID) -> RequestOut:
        """Read the request, and use its approval if it has one."""
        request = Request.whole(request_id)
        assert request
        tokens.ensure_works(request.session.token)
        if request.is_open and (error := disk_full.current()):
            raise CannotRecord(cannot_record(error))
        if request.status == Status.APPROVED and request.verdict:
            executions.claim(request, str(request.id), request.verdict.digest)
            request.read_again()
        elif request.is_open and request.agent_seen_at < timezone.now() - limits.AGENT_GRACE / 2:
            submissions.note_waiting(request)
        if not request.is_open:
            self._finished = request
        return RequestOut.of(request)

    def _withdraw(self, request: Request) -> None:
        submissions.withdraw(request)
        submissions.note_hang_up(request.id, "", answered=False)

    def _read(self, file: File) -> bytes:
        assert self._finished
        session = self._finished.session
        if not session.files.filter(sha256=file.sha256).exists():
            raise MayrunError("The session may not read it.")
        try:
            return TeamFiles(session.team_id).read(file.sha256)
        except OSError as error:
            raise MayrunError(str(error)) from None

    def _result(self, report: RequestOut) -> Result:
        is_told, has_a_status = report.session_end in report.message, report.status == "finished"
        end = "" if is_told else f"{report.session_end} No more code will run."
        files = [change for change in report.changes if change.kind == "file"]
        # `read` takes them from the store, so they need no way back to the console.
        nowhere = Address(self._console_url, "", 0), ""
        return Result(
            status=report.status,
            exit_code=report.exit_code if has_a_status and report.exit_code is not None else 1,
            output="\n".join(filter(None, [report.message, report.output, end])),
            files={
                file.path: File(file.path, file.size, file.sha256, nowhere)
                for file in files
                if file.change != "deleted"
            },
            deleted=tuple(file.path for file in files if file.change == "deleted"),
            url=self._console_url + report.page,
            _masked_names=report.masked_names,
        )
