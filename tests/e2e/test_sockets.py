import asyncio
import json

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.rig.team import Team


@pytest.fixture
async def request_id(team):
    async with team.session("Payroll") as session:
        waiting = asyncio.create_task(session.run("import socket"))
        yield await team.request_that_is("pending")
    await waiting


def open_socket(console, path, person=None, token=None, origin=...):
    headers = {"Cookie": f"mayrun_session={person.cookie}"} if person else {}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    origin = console.url if origin is ... else origin
    return connect(
        f"ws{console.url.removeprefix('http')}{path}", additional_headers=headers, origin=origin
    )


async def is_admitted(opening):
    try:
        async with opening:
            return True
    except InvalidStatus:
        return False


async def test_each_socket_admits_only_who_it_should(console, team, request_id):
    outsiders = Team(console)
    callers = {
        "reviewer": {"person": team.reviewer},
        "auditor": {"person": team.auditor},
        "outsider": {"person": outsiders.admin},
        "agent": {"token": team.token},
        "outside agent": {"token": outsiders.token},
        "another site": {"person": team.reviewer, "origin": "http://evil.example"},
        "another local site": {"person": team.reviewer, "origin": "http://127.0.0.1:1"},
        "no origin": {"person": team.reviewer, "origin": None},
        "nobody": {},
    }
    for path, expected in {
        "/live/queue": {"reviewer", "auditor", "outsider"},
        f"/live/requests/{request_id}": {"reviewer", "auditor"},
        f"/api/v1/requests/{request_id}/watch": {"agent"},
        "/elsewhere": set(),
    }.items():
        admitted = {
            name
            for name, who in callers.items()
            if await is_admitted(open_socket(console, path, **who))
        }
        assert admitted == expected, path


async def test_naming_another_teams_request_to_the_queue_reveals_nothing(console, team, request_id):
    asking = json.dumps({"tab": "queue", "rows": [str(request_id)]})

    async def first_news(person):
        async with open_socket(console, "/live/queue", person) as socket:
            for message in ("not json", "[]", '{"tab": "queue", "rows": [1]}', b"\0", asking):
                await socket.send(message)
            return await socket.recv()

    assert "Payroll" in await first_news(team.reviewer)
    assert "Payroll" not in await first_news(Team(console).admin)


@pytest.mark.parametrize("loss", ["signing out", "being disabled", "leaving the team"])
async def test_an_open_socket_says_no_more_after(console, team, request_id, loss):
    async with open_socket(console, f"/live/requests/{request_id}", team.auditor) as socket:
        await socket.recv()

        if loss == "signing out":
            await team.auditor.post("/sign-out/")
        elif loss == "being disabled":
            console.succeed("user", "disable", team.auditor.name)
        else:
            console.succeed("user", "role", team.auditor.name, "none", "--team", team.name)
        await team.reject_next("Not for their eyes.")

        heard = []
        with pytest.raises(ConnectionClosed, match="4403"):  # noqa: PT012
            while True:
                heard.append(await socket.recv())
    assert "their eyes" not in "".join(heard)


async def test_an_agent_cannot_decide_over_its_socket(console, team, request_id):
    async with open_socket(
        console, f"/api/v1/requests/{request_id}/watch", token=team.token
    ) as socket:
        await socket.send(json.dumps(json.loads(await socket.recv()) | {"status": "approved"}))
        await team.reject_next()

        assert json.loads(await socket.recv())["status"] == "rejected"
