"""The SDK's client on each transport, and a plain one. Options are named as in the URL's query."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode

import httpx
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.frameworks import scene

COMMAND = str(Path(sys.executable).with_name("mayrun-mcp"))
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def over_stdio(team, mode="auto", **options):
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    server = StdioServerParameters(command=COMMAND, args=arguments, env=scene.access_of(team))
    return Client(server, mode=mode)


@asynccontextmanager
async def over_http(team, mode="auto", **options):
    url = f"{team.console.url}/mcp?{urlencode(options)}"
    headers = {"Authorization": f"Bearer {team.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def host_of(team, **headers):
    headers = {"Authorization": f"Bearer {team.token}"} | headers
    return httpx.AsyncClient(base_url=team.console.url, headers=headers, timeout=60)


def call_of(name, **arguments):
    return PING | {"method": "tools/call", "params": {"name": name, "arguments": arguments}}


def text_in(response):
    return response.json()["result"]["content"][0]["text"]


def asking(client, code, on_progress=None, **arguments):
    call = client.call_tool("run_code", {"code": code, **arguments}, progress_callback=on_progress)
    return asyncio.create_task(call)


def text_of(result):
    return "\n".join(each.text for each in result.content if each.type == "text")


async def said_to(client, code, **arguments):
    return text_of(await asking(client, code, **arguments))


async def awaited(client):
    """What a model that follows the replies ends up with."""
    while (text := text_of(await client.call_tool("wait_for_result"))).startswith("Still waiting"):
        pass
    return text


async def finished(client, code):
    while (text := await said_to(client, code)).startswith("Still waiting"):
        pass
    return text
