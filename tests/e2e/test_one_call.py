"""Where the client both asks and runs."""

import asyncio

import pytest

from mayrun import Console, _exchange
from tests.rig.proxy import Proxy
from tests.rig.team import Team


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
