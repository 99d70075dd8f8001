"""Serves the tools with the SDK, and answers each call in time whatever the console does."""

import asyncio
import itertools
import time
from contextlib import suppress
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult, Tool

from mayrun._adapters.mcp import dialogue, tools
from mayrun._adapters.mcp.remote import RemoteSession, Series
from mayrun._adapters.mcp.tools import BadCall, Reply, ToolCall
from mayrun._adapters.tool import Arguments
from mayrun._errors import MayrunError, Refused, Throttled, Unreachable

_BUSY = "The console is away or busy, or files are on their way."
_OF_AN_EARLIER_CALL = "This is the answer to an earlier call. This call did nothing: make it again."


class Tools(MCPServer[None]):
    def __init__(self, series: Series, wait: float) -> None:
        super().__init__("mayrun", log_level="WARNING")
        self._series = series
        self._wait = wait
        # Calls that ran out of time. They go on, since a large upload would never end otherwise.
        self._late: dict[asyncio.Task[Reply], ToolCall] = {}

    async def list_tools(self) -> list[Tool]:
        return list(map(Tool.model_validate, tools.listing(self._series.gateway.instructions)))

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult:
        assert context
        stages: asyncio.Queue[str] = asyncio.Queue()
        reporting = asyncio.create_task(_report(context, stages))
        try:
            session = RemoteSession(self._series, stages.put_nowait)
            reply = await self._in_time(session, tools.parsed_call(name, arguments))
        except BadCall as error:
            reply = Reply(str(error), is_error=True)
        finally:
            reporting.cancel()
        if news := self._series.take_news():
            await context.notify_tools_changed()
        return CallToolResult.model_validate(reply.to_json(news))

    async def _in_time(self, session: RemoteSession, call: ToolCall) -> Reply:
        deadline = time.monotonic() + self._wait
        while self._late:
            task = next(iter(self._late))
            if not await _is_done_by(task, deadline):
                return Reply.delayed(_BUSY)
            # A call beside this one may have taken it.
            earlier = self._late.pop(task, None)
            if earlier and not (reply := task.result()).is_waiting:
                is_awaited = call == earlier or isinstance(call, tools.WaitForResult)
                return reply if is_awaited else reply.framed(before=_OF_AN_EARLIER_CALL)
        task = asyncio.create_task(_answer(session, call, deadline - time.monotonic()))
        try:
            if await _is_done_by(task, deadline + tools.OVERRUN_SECONDS):
                return task.result()
        except asyncio.CancelledError:
            # This only lets go of the request. Opening the session goes on.
            if self._series.gateway.is_open and task.cancel():
                raise
            self._late[task] = call
            raise
        self._late[task] = call
        return Reply.delayed(_BUSY)


async def _is_done_by(task: asyncio.Task[Reply], deadline: float) -> bool:
    done, _ = await asyncio.wait([task], timeout=max(0, deadline - time.monotonic()))
    return bool(done)


async def _answer(session: RemoteSession, call: ToolCall, seconds: float) -> Reply:
    try:
        return await dialogue.answer(session, call, seconds)
    except MayrunError as error:
        is_away = isinstance(error, Refused) and error.code == "unavailable"
        if is_away or isinstance(error, Unreachable | Throttled):
            return Reply.delayed(str(error))
        return Reply("The code did not run. " * isinstance(call, Arguments) + str(error), True)


async def _report(context: Context[None, Any], stages: asyncio.Queue[str]) -> None:
    stage = "Waiting for the console"
    for count in itertools.count(1):
        with suppress(TimeoutError):
            async with asyncio.timeout(tools.PROGRESS_SECONDS):
                stage = await stages.get()
        await context.report_progress(count, message=stage)
