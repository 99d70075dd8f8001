"""Holds back the answer to a call until its run ends, which spares a quick run its socket.

Like a socket, it costs no thread and no database connection while it waits.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from uuid import UUID

from channels.db import DatabaseSyncToAsync

from approvals.actions import submissions
from approvals.db import wakeups
from approvals.models import Request
from console.api.listening import listening
from console.api.problems import DATABASE_FAULTS
from console.api.schemas import RequestOut
from console.http.handler import HeldResponse

# What the reads may add to the wait, before the agent is told to use a socket after all.
READ_SECONDS = 2

_off_the_loop = partial(DatabaseSyncToAsync, thread_sensitive=False)
_reading = partial(_off_the_loop, executor=ThreadPoolExecutor(4, "endings"))
# Apart, since it waits for the write lock.
_note_hang_up = _off_the_loop(submissions.note_hang_up, executor=ThreadPoolExecutor(1, "hang-ups"))


def answer_when_final(so_far: RequestOut, seconds: float) -> RequestOut | HeldResponse:
    return HeldResponse(partial(_answer, so_far, seconds)) if seconds else so_far


async def _answer(report: RequestOut, seconds: float) -> str:
    try:
        # The code may be running, so what was last known is a truer answer than an error.
        with suppress(TimeoutError, *DATABASE_FAULTS):
            async with asyncio.timeout(seconds + READ_SECONDS):
                await _wait_until_final(report.id, seconds)
                report = await _reading(_read)(report.id) or report
    except asyncio.CancelledError:
        with suppress(*DATABASE_FAULTS):
            await _note_hang_up(report.id, socket="", answered=False)
        raise
    return report.model_dump_json()


async def _wait_until_final(request_id: UUID, seconds: float) -> None:
    async with listening(wakeups.ending_group(request_id)) as woken:
        if await _reading(Request.is_still_open)(request_id):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await woken()


def _read(request_id: UUID) -> RequestOut | None:
    request = Request.whole(request_id)
    return RequestOut.of(request) if request and request.session.token.works else None
