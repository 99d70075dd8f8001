"""A host that makes one call until it has a result. Arguments: the transport, a key, the code."""

import asyncio
import os
import sys
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

transport, key, code = sys.argv[1:]


async def main():
    headers = {"Authorization": f"Bearer {os.environ['MAYRUN_TOKEN']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
        if transport == "http":
            url = f"{os.environ['MAYRUN_URL']}/mcp?key={key}"
            server = streamable_http_client(url, http_client=http)
        else:
            command = str(Path(sys.executable).with_name("mayrun-mcp"))
            server = StdioServerParameters(
                command=command, args=["--key", key], env=dict(os.environ)
            )
        async with Client(server) as client:
            text = "Still waiting"
            while text.startswith("Still waiting"):
                text = (await client.call_tool("run_code", {"code": code})).content[0].text
    print(text)


asyncio.run(main())
