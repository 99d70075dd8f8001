import asyncio
import socket

import pytest
import uvicorn
from websockets.asyncio.client import ClientConnection, connect
from websockets.frames import Frame, Opcode

from console.sockets.pings import PingingWhenSilent
from tests.rig.waiting import eventually


async def keep_open(scope, receive, send):
    await receive()
    await send({"type": "websocket.accept"})
    await receive()


class NotingPings(ClientConnection):
    was_pinged = False

    def process_event(self, event):
        self.was_pinged |= isinstance(event, Frame) and event.opcode is Opcode.PING
        super().process_event(event)


@pytest.fixture
async def served():
    config = uvicorn.Config(
        keep_open, lifespan="off", log_config=None, ws=PingingWhenSilent, ws_ping_interval=1
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
        async with connect(url, ping_interval=None, create_connection=NotingPings) as client:
            yield client, next(iter(server.server_state.connections))
        server.should_exit = True
        await serving


async def test_a_ping_from_the_other_end_puts_off_our_own_but_does_not_end_them(served):
    client, ours = served
    await eventually(lambda: ours.ping_timer)
    first = ours.ping_timer

    await (await client.ping())

    assert first.cancelled()
    client.was_pinged = False
    await eventually(lambda: client.was_pinged)
