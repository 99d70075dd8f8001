"""Holds back the answer to a tool call until it has a result, or its time is up."""

import asyncio
import hashlib
import itertools
import json
import time
from asyncio import FIRST_COMPLETED
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from django.http import HttpRequest, StreamingHttpResponse

from approvals.db import disk_full
from approvals.errors import Refusal, Unavailable, cannot_record
from approvals.models import Token
from console.api.listening import listening
from console.api.problems import DATABASE_FAULTS
from console.http import monitors
from console.http.public_path import console_url
from console.mcp.messages import Json, Message
from console.mcp.options import Options
from console.mcp.session import StoredSession
from mayrun._adapters.mcp import dialogue
from mayrun._adapters.mcp.tools import OVERRUN_SECONDS, PROGRESS_SECONDS, Reply, ToolCall

_EVENTS = "text/event-stream"
_BUSY = "The console is busy or restarting, or its database is away."


def cancellation_group(token: Token, options: Options, call_id: int | str | None) -> str:
    """Two hosts may share one. A call that is woken by mistake only says "Still waiting"."""
    name = ascii((token.id, options.key, call_id))
    return f"mcp.{hashlib.sha256(name.encode()).hexdigest()}"


def answer_in_time(
    http: HttpRequest, token: Token, options: Options, message: Message, call: ToolCall
) -> StreamingHttpResponse:
    session = StoredSession(token, options, console_url(http))
    group = cancellation_group(token, options, message.id)
    messages = _messages(session, call, options.wait, message, group)
    if _EVENTS not in http.headers.get("Accept", ""):
        return StreamingHttpResponse(_as_json(messages), content_type="application/json")
    # Or nginx would hold the progress back.
    unbuffered = {"X-Accel-Buffering": "no"}
    return StreamingHttpResponse(_as_events(messages), content_type=_EVENTS, headers=unbuffered)


async def _as_events(messages: AsyncGenerator[Json | None, None]) -> AsyncIterator[str]:
    async with aclosing(messages):
        async for each in messages:
            yield f"event: message\ndata: {json.dumps(each)}\n\n" if each else ": waiting\n\n"


async def _as_json(messages: AsyncGenerator[Json | None, None]) -> AsyncIterator[str]:
    async with aclosing(messages):
        async for each in messages:
            yield json.dumps(each) if each and "result" in each else " "


async def _messages(
    session: StoredSession, call: ToolCall, seconds: float, message: Message, group: str
) -> AsyncGenerator[Json | None, None]:
    """Progress, which is None for a host that wants none, and then the answer."""
    deadline = time.monotonic() + seconds + OVERRUN_SECONDS
    # A host may cancel a call and leave its stream open. The result must not go there.
    async with listening(group) as cancelled:
        answering = asyncio.create_task(_answer(session, call, seconds))
        ends: list[asyncio.Future[Any]] = [answering, asyncio.ensure_future(cancelled())]
        try:
            for count in itertools.count(1):
                moving = asyncio.create_task(session.has_moved.wait())
                pause = min(PROGRESS_SECONDS, deadline - time.monotonic())
                try:
                    await asyncio.wait([*ends, moving], timeout=pause, return_when=FIRST_COMPLETED)
                finally:
                    moving.cancel()
                # A process that is stopping gives its calls 5 s, and then cuts them off.
                is_stopping = monitors.is_draining.is_set() and not session.has_moved.is_set()
                if any(each.done() for each in ends) or time.monotonic() >= deadline or is_stopping:
                    break
                session.has_moved.clear()
                yield message.progress(count, session.stage)
            reply = answering.result() if answering.done() and not ends[1].done() else None
        finally:
            for each in ends:
                each.cancel()
    if reply and not reply.is_waiting:
        await session.confirm()
    yield message.answered((reply or Reply.delayed(_BUSY)).to_json(session.news))


async def _answer(session: StoredSession, call: ToolCall, seconds: float) -> Reply:
    try:
        return await dialogue.answer(session, call, seconds)
    except (Unavailable, *DATABASE_FAULTS):
        full = disk_full.current()
        return Reply(cannot_record(full), is_error=True) if full else Reply.delayed(_BUSY)
    except Refusal as refusal:
        return Reply(str(refusal), is_error=True)
    except OSError as error:
        return Reply(cannot_record(error), is_error=True)
