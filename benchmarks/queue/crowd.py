"""Agents that wait on their sockets, and reviewers who only have the queue open."""

import asyncio
import json
import uuid

import httpx
from websockets.asyncio.client import ClientConnection, connect

from mayrun._connection import PING_SECONDS
from tests.rig.team import Team

ARRIVING_AT_ONCE = 4
# So that the list is full, and its rows are groups.
TWINS = 4


class Crowd:
    def __init__(self, team: Team) -> None:
        self._team = team
        self._token = team.console.succeed("token", "create", "crowd", "--team", team.name)
        self._sockets = team.console.url.replace("http", "ws")
        self.agents: list[ClientConnection] = []
        self._readers: list[asyncio.Task[None]] = []

    async def grow_to(self, agents: int) -> None:
        headers = {"Authorization": f"Bearer {self._token}"}
        places = iter(range(len(self.agents), agents))

        async def arrive() -> None:
            async with self._team.api() as api:
                api.headers.update(headers)
                for place in places:
                    request_id = await _submit(api, place // TWINS)
                    url = f"{self._sockets}/api/v1/requests/{request_id}/watch"
                    socket = await connect(
                        url,
                        additional_headers=headers,
                        compression=None,
                        ping_interval=PING_SECONDS,
                    )
                    assert json.loads(await socket.recv())["status"] == "pending"
                    self.agents.append(socket)

        await asyncio.gather(*(arrive() for _ in range(ARRIVING_AT_ONCE)))

    async def open_queues(self, count: int) -> None:
        for number in range(count):
            person = self._team.person(f"watcher{number}-{len(self.agents)}", "reviewer")
            headers = {"Cookie": f"{person.cookie_name}={person.cookie}", "Origin": person.site}
            socket = await connect(f"{self._sockets}/live/queue", additional_headers=headers)
            await socket.send(json.dumps({"tab": "queue", "rows": []}))
            await socket.recv()
            self._readers.append(asyncio.create_task(_read(socket)))

    async def close_queues(self) -> None:
        assert not any(reader.done() for reader in self._readers)
        for reader in self._readers:
            reader.cancel()
        await asyncio.wait(self._readers)
        self._readers = []

    async def leave(self) -> None:
        assert all(socket.close_code is None for socket in self.agents)
        for socket in self.agents:
            socket.transport.abort()


async def _submit(api: httpx.AsyncClient, number: int) -> str:
    session = await api.post("/sessions", json={"key": uuid.uuid4().hex, "title": "One of many"})
    code = f"import socket\nsocket.gethostbyname('host{number}.example')"
    body = {"key": uuid.uuid4().hex, "blocks": [{"language": "python", "code": code}]}
    request = await api.post(f"/sessions/{session.json()['id']}/requests", json=body)
    return str(request.json()["id"])


async def _read(socket: ClientConnection) -> None:
    async with socket:
        async for _ in socket:
            pass
