"""Holds back the answer to a run call until the run ends, which spares a quick run its socket.

Like a socket, it costs no thread and no database connection while it waits.
"""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from uuid import UUID

from channels.db import DatabaseSyncToAsync
from channels.layers import channel_layers
from django.http import StreamingHttpResponse

from approvals import hints
from approvals.actions import submissions
from approvals.models import Request
from console.api.problems import DATABASE_FAULTS
from console.api.schemas import RequestOut

_off_the_loop = partial(
    DatabaseSyncToAsync, thread_sensitive=False, executor=ThreadPoolExecutor(2, "endings")
)


def answer_when_final(so_far: RequestOut, seconds: float) -> StreamingHttpResponse:
    return StreamingHttpResponse(_answer(so_far, seconds), content_type="application/json")


async def _answer(report: RequestOut, seconds: float) -> AsyncIterator[str]:
    try:
        # The status line has gone out, so what was last known is the best answer left.
        with suppress(*DATABASE_FAULTS):
            await _wait_until_final(report.id, seconds)
            report = await _off_the_loop(_read)(report.id) or report
    except asyncio.CancelledError:
        with suppress(*DATABASE_FAULTS):
            await _off_the_loop(submissions.note_hang_up)(report.id, socket="", answered=False)
        raise
    yield report.model_dump_json()


async def _wait_until_final(request_id: UUID, seconds: float) -> None:
    layer, group = channel_layers["default"], hints.ending_group(request_id)
    channel = await layer.new_channel()
    await layer.group_add(group, channel)
    try:
        if await _off_the_loop(Request.is_still_open)(request_id):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await layer.receive(channel)
    finally:
        await layer.group_discard(group, channel)


def _read(request_id: UUID) -> RequestOut | None:
    request = Request.whole(request_id)
    return RequestOut.of(request) if request else None
