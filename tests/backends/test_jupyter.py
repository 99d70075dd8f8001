import asyncio
import json
import re

import nbformat
import pytest

from tests.backends.contract import Contract, Offered
from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

LOSSES = "SELECT 1 FROM approvals_session WHERE id = ? AND kernel_loss = ?"
TESTED = "SELECT name FROM approvals_selftest JOIN approvals_profileversion p ON p.id = profile_id"


@pytest.fixture
def offered(console):
    return Offered(console, "jupyter", "jupyter")


class TestJupyter(Contract):
    pass


async def test_a_new_team_keeps_variables_under_the_standard_policy(console, team):
    async with team.session(profile="jupyter") as session:
        await session.run("%matplotlib inline\nx = 6")
        importing = asyncio.create_task(session.run("from os import system as show"))
        await team.approve_next()
        await importing
        unasked = await session.run("x * 7")
        calling = asyncio.create_task(session.run("show('id')"))
        await team.reject_next()
        notebook = await team.reviewer.get(f"/sessions/{id_in(session.url)}/notebook")

        assert (unasked.output, (await calling).status) == ("42\n", "rejected")
    nbformat.validate(json.loads(notebook.text))
    assert len(notebook.json()["cells"]) == 3
    assert re.search(r"^jupyter +jupyter ", console.succeed("profile", "list"), re.MULTILINE)


async def test_the_model_is_told_of_each_loss_and_no_cell_is_run_again(own_console):
    limits = {"MAYRUN_MAX_SANDBOXES": "1", "MAYRUN_KERNEL_IDLE_SECONDS": "8"}
    console = own_console(**limits).start()
    team = Team(console, "allow-all")
    await eventually(lambda: console.query(TESTED))
    assert console.query(TESTED) == [("default",)]

    async def after(loss):
        await eventually(lambda: console.query(LOSSES, id_in(session.url), loss))
        return (await session.run("print('x' in dir(), open('log').read())\nx = 1")).output

    async with team.session(profile="jupyter") as session:
        await session.run("x = open('log', 'a').write('once')")
        async with team.session() as other:
            await other.run("true", "sh")
        crowded = await after("crowded_out")
        console.kill()
        console.start()
        restarted = await after("runner")
        idle = await after("idle")
        died = await session.run("import os\nos._exit(1)")

    for told in (crowded, restarted, idle):
        assert told.startswith("False once\nThis ran in a new kernel. The earlier state is gone")
    assert "The kernel died.\nThe kernel's state is gone." in died.output
    console.succeed("audit", "verify")
