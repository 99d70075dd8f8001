"""Call `mayrun-mcp` as an MCP host does. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[mcp]"

The code waits for you in the console.
"""

import asyncio
import os

from mcp import Client, StdioServerParameters

CALL = {"code": "eval echo $((6 * 7))", "language": "sh"}

server = StdioServerParameters(
    command="mayrun-mcp",
    args=["--title", "A call over MCP"],
    env={name: os.environ[name] for name in ("MAYRUN_URL", "MAYRUN_TOKEN")},
)


async def show(progress: float, total: float | None, message: str | None) -> None:
    print(message)


async def main() -> None:
    async with Client(server) as client:
        result = await client.call_tool("run_code", CALL, progress_callback=show)
    print(result.content[0].text)


asyncio.run(main())
