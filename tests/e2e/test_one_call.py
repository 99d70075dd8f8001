"""Where the client both asks and runs."""

import asyncio

import pytest

from mayrun import Console, _exchange
from tests.rig.proxy import DROP, Proxy
from tests.rig.team import Team
from tests.rig.waiting import eventually


async def test_a_quick_run_is_one_call(console, monkeypatch):
    monkeypatch.setattr(_exchange, "QUICK_RUN_SECONDS", 4)
    team = Team(console)
    async with (
        Proxy(console).serving() as proxy,
        Console(proxy.url, team.token).session("Quick") as session,
    ):
        await session.run("print(1)")
        proxy.calls.clear()

        assert (await session.run("print(2)")).output == "2\n"
        assert [line.rpartition("/")[2] for line in proxy.calls] == ["requests"]


@pytest.mark.parametrize("wait", [None, 60])
async def test_cancelling_stops_a_run_whose_answer_is_held(console, monkeypatch, tmp_path, wait):
    monkeypatch.setattr(_exchange, "QUICK_RUN_SECONDS", 4)
    team = Team(console, "allow-all")
    async with team.session(work_dir=tmp_path) as session:
        await session.run("true", "sh")
        code = "echo so far > notes.txt; echo begun; sleep 600"
        running = asyncio.create_task(session.run(code, "sh", wait=wait))
        await team.output_arrives()

        running.cancel()
        await asyncio.wait([running])

        assert team.statuses() == ["finished", "stopped"]
        assert (tmp_path / "notes.txt").read_text() == "so far\n"


async def test_a_call_that_is_cancelled_before_it_gets_through_starts_nothing(console):
    team = Team(console, "allow-all")

    def fault(line):
        if line.endswith("/requests") and running.cancelling() == 0:
            running.cancel()
            return "503 Away\r\nRetry-After: 1"
        return None

    async with (
        Proxy(console).serving() as proxy,
        Console(proxy.url, team.token).session("Too late") as session,
    ):
        await session.run("true", "sh")
        proxy.fault, running = fault, asyncio.create_task(session.run("true", "sh"))
        await asyncio.wait([running])

    assert (team.statuses(), team.times_started()) == (["finished", "withdrawn"], 1)


async def test_giving_up_at_a_limit_after_a_lost_answer_does_not_claim_that_nothing_ran(console):
    team, faults = Team(console, "allow-all"), [DROP]

    def fault(line):
        if "/requests" in line:
            return faults.pop() if faults else "429 Slow down\r\nRetry-After: 60"
        return None

    async with Proxy(console).serving() as proxy:
        proxy.fault, proxy.delivers = fault, True
        async with Console(proxy.url, team.token).session("Paced") as session:
            running = asyncio.create_task(session.run("true", "sh"))
            await eventually(lambda: sum(each.endswith("/requests") for each in proxy.calls) > 1)

        assert (await running).status == "unknown"


async def test_the_files_of_a_run_whose_answer_was_lost_come_back_on_leaving(console, tmp_path):
    team = Team(console, "allow-all")
    async with Proxy(console).serving() as proxy:
        proxy.fault, proxy.delivers = lambda line: DROP if "/requests" in line else None, True
        impatient = Console(proxy.url, team.token, reconnect_timeout=0)
        async with impatient.session("Cut off", work_dir=tmp_path) as session, team.api() as api:
            assert (await session.run("echo ran > log.txt", "sh", wait=60)).status == "error"
            # A console that was slow to judge it has only approved it.
            (path,) = (f"/requests/{each}" for each in team.requests())
            digest = (await api.get(path)).json()["digest"]
            await api.post(f"{path}/run", json={"key": "again", "digest": digest})
            await team.request_that_is("finished")

    assert (tmp_path / "log.txt").read_text() == "ran\n"
