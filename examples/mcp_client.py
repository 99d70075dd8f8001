"""Call Mayrun's tools as an MCP host does. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[mcp]"

It starts `mayrun-mcp` or, with --http, calls the console itself.
The code waits for you in the console.
"""

import asyncio
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

URL, TOKEN = os.environ["MAYRUN_URL"], os.environ["MAYRUN_TOKEN"]
CALL = {"code": "eval echo $((6 * 7))", "language": "sh"}


async def show(progress: float, total: float | None, message: str | None) -> None:
    print(message)


async def ask(client: Client) -> None:
    async with client:
        result = await client.call_tool("run_code", CALL, progress_callback=show)
        while result.content[0].text.startswith("Still waiting"):
            result = await client.call_tool("run_code", CALL, progress_callback=show)
    print(result.content[0].text)


async def main() -> None:
    if "--http" in sys.argv:
        async with httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60
        ) as http:
            await ask(Client(streamable_http_client(f"{URL}/mcp?title=Example", http_client=http)))
    else:
        access = {"MAYRUN_URL": URL, "MAYRUN_TOKEN": TOKEN}
        server = StdioServerParameters(command="mayrun-mcp", args=["--title=Example"], env=access)
        await ask(Client(server))


asyncio.run(main())
