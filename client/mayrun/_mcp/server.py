import asyncio
import itertools
from contextlib import suppress
from functools import partial
from typing import Annotated

from mcp.server.mcpserver import Context as Call
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent
from pydantic import Field

from mayrun._exchange import Block, Context
from mayrun._session import Session
from mayrun._tool import CODE, DESCRIPTION, EXPLANATION, LANGUAGE, Language
from mayrun._wording import for_the_model

# Some hosts give up on a call that has been silent for long.
PROGRESS_SECONDS = 5
# A new session at once would undo a reviewer's ending it, and the limit on runaway agents.
RESTART = "Only the user can begin a new session, by restarting this MCP server."


def server_for(session: Session) -> MCPServer:
    server = MCPServer("mayrun", log_level="WARNING")

    @server.tool(title="Run code", description=DESCRIPTION)
    async def run_code(
        call: Call,
        code: Annotated[str, Field(description=CODE)],
        language: Annotated[Language, Field(description=LANGUAGE)] = "python",
        explanation: Annotated[str, Field(description=EXPLANATION)] = "",
    ) -> CallToolResult:
        stages: asyncio.Queue[str] = asyncio.Queue()
        on_progress = partial(_pass_on, asyncio.get_running_loop(), stages)
        blocks, context = [Block(language, code)], Context(explanation=explanation)
        reporting = asyncio.create_task(_report(call, stages))
        try:
            result = await session._running(blocks, context, on_progress=on_progress).result()
        finally:
            reporting.cancel()
        text = for_the_model(result) + (f"\n{RESTART}" if session.end_reason else "")
        content = TextContent(type="text", text=text)
        return CallToolResult(content=[content], is_error=result.exit_code != 0)

    return server


def _pass_on(loop: asyncio.AbstractEventLoop, stages: asyncio.Queue[str], stage: str) -> None:
    with suppress(RuntimeError):  # The server has stopped.
        loop.call_soon_threadsafe(stages.put_nowait, stage)


async def _report(call: Call, stages: asyncio.Queue[str]) -> None:
    stage = "Waiting for the console"
    for count in itertools.count(1):
        with suppress(TimeoutError):
            async with asyncio.timeout(PROGRESS_SECONDS):
                stage = await stages.get()
        await call.report_progress(count, message=stage)
