"""A run call that waits for its answer, as clients in any language may make it."""

import asyncio
import uuid
from contextlib import asynccontextmanager

from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

GONE = (
    "SELECT 1 FROM approvals_request r JOIN approvals_execution e ON request_id = r.id "
    "WHERE r.id = ? AND agent_seen_at < queued_at AND agent_seen_at < submitted_at"
)
SESSION = "SELECT session_id FROM approvals_request WHERE id = ?"


@asynccontextmanager
async def approved(team, code):
    """The API, the request's path, and the body of a call that runs it."""
    async with team.session() as session, team.api() as api:
        await session.run("true", "sh")
        body = {"key": uuid.uuid4().hex, "blocks": [{"language": "sh", "code": code}]}
        report = (await api.post(f"/sessions/{id_in(session.url)}/requests", json=body)).json()
        yield api, f"/requests/{report['id']}", {"key": body["key"], "digest": report["digest"]}


async def test_a_run_that_ends_in_time_is_answered_in_the_same_call(console):
    team = Team(console, "allow-all")
    async with approved(team, "echo hi") as (api, path, call):
        first = (await api.post(f"{path}/run", json=call | {"wait": 4})).json()
        repeated = (await api.post(f"{path}/run", json=call | {"wait": 4})).json()

    assert (first["status"], first["output"]) == ("finished", "hi\n")
    assert repeated == first
    assert team.times_started() == 2


async def test_a_longer_run_goes_on_after_the_wait(console):
    team = Team(console, "allow-all")
    async with approved(team, "sleep 50") as (api, path, call):
        too_long = await api.post(f"{path}/run", json=call | {"wait": 5})
        answer = await api.post(f"{path}/run", json=call | {"wait": 0.2})

        assert too_long.json()["error"] == "invalid"
        assert not answer.json()["final"]
        await team.request_that_is("running")


async def test_an_agent_that_hangs_up_while_it_waits_counts_as_gone_until_it_calls_again(console):
    team = Team(console, "allow-all")
    async with approved(team, "sleep 50") as (api, path, call):
        waiting = asyncio.create_task(api.post(f"{path}/run", json=call | {"wait": 4}))
        await team.request_that_is("running")
        waiting.cancel()

        await eventually(lambda: console.query(GONE, id_in(path)))
        await api.post(f"{path}/run", json=call)
        assert not console.query(GONE, id_in(path))


async def test_a_repeated_submission_shows_that_its_agent_is_back(console):
    team = Team(console, "allow-all")
    async with approved(team, "sleep 50") as (api, path, call):
        waiting = asyncio.create_task(api.post(f"{path}/run", json=call | {"wait": 4}))
        await team.request_that_is("running")
        waiting.cancel()
        await eventually(lambda: console.query(GONE, id_in(path)))

        body = {"key": call["key"], "blocks": [{"language": "sh", "code": "sleep 50"}], "run": True}
        ((session_id,),) = console.query(SESSION, id_in(path))
        await api.post(f"/sessions/{uuid.UUID(str(session_id))}/requests", json=body)
        assert not console.query(GONE, id_in(path))
