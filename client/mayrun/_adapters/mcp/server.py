import asyncio
import itertools
from contextlib import suppress
from functools import partial
from typing import Annotated

from mcp.server.mcpserver import Context as Call
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent
from pydantic import Field

from mayrun._adapters.fences import unwrapped
from mayrun._adapters.tool import (
    CODE,
    EXPLANATION,
    LANGUAGE,
    Language,
    description_for,
    for_the_caller,
)
from mayrun._background import call_in
from mayrun._gateway import Gateway
from mayrun._models import ASKED, Block, Context

# Some hosts give up on a call that has been silent for long.
PROGRESS_SECONDS = 5
# A new session at once would undo a reviewer's ending it, and the limit on runaway agents.
RESTART = "Only the user can begin a new session, by restarting this MCP server."


def server_for(gateway: Gateway) -> MCPServer:
    server = MCPServer("mayrun", log_level="WARNING")
    is_told = False

    async def run_code(
        call: Call,
        code: Annotated[str, Field(description=CODE)],
        language: Annotated[Language, Field(description=LANGUAGE)] = "python",
        explanation: Annotated[str, Field(description=EXPLANATION)] = "",
    ) -> CallToolResult:
        nonlocal is_told
        stages: asyncio.Queue[str] = asyncio.Queue()
        on_progress = partial(call_in, asyncio.get_running_loop(), stages.put_nowait)
        blocks, context = unwrapped([Block(language, code)]), Context(explanation=explanation)
        reporting = asyncio.create_task(_report(call, stages))
        try:
            result = await gateway.run(blocks, context, on_progress=on_progress).result()
        finally:
            reporting.cancel()
        text = for_the_caller(result) + (f"\n{RESTART}" if gateway.end_reason else "")
        texts = [text]
        if gateway.instructions and not is_told:
            # The session has only now opened, and a host may keep the description that it has.
            is_told = True
            texts.append(gateway.instructions)
            server.remove_tool("run_code")
            offer()
            await call.notify_tools_changed()
        return CallToolResult(
            content=[TextContent(type="text", text=each) for each in texts],
            is_error=result.exit_code != 0 and result.status != ASKED,
        )

    def offer() -> None:
        server.add_tool(run_code, title="Run code", description=description_for(gateway))

    offer()
    return server


async def _report(call: Call, stages: asyncio.Queue[str]) -> None:
    stage = "Waiting for the console"
    for count in itertools.count(1):
        with suppress(TimeoutError):
            async with asyncio.timeout(PROGRESS_SECONDS):
                stage = await stages.get()
        await call.report_progress(count, message=stage)
