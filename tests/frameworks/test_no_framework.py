"""Real processes that share a key."""

import sys

import pytest

from tests.frameworks import scene
from tests.rig.team import Team

pytestmark = pytest.mark.slow
PROGRAM = (sys.executable, scene.PROGRAMS / "no_framework.py", scene.ONCE)


async def test_a_killed_program_gets_its_result_after_the_console_has_restarted(own_console):
    team = Team(own_console().start())

    printed = await scene.overnight(team, *PROGRAM)

    assert "output='runs: 1\\n'" in printed
    assert await scene.runs_in_sandbox(team, "night") == 1


@pytest.mark.parametrize("policy", ["standard", "allow-all"])
async def test_processes_that_race_on_one_key_get_one_run_and_one_result(console, policy):
    team = Team(console, policy)

    async with scene.started(team, *PROGRAM) as one, scene.started(team, *PROGRAM) as other:
        if policy == "standard":
            await team.approve_next()
        printed = [await scene.printed_by(one), await scene.printed_by(other)]

    assert printed[0] == printed[1]
    assert "output='runs: 1\\n'" in printed[0]
    assert team.statuses() == ["finished"]
    assert await scene.runs_in_sandbox(team, "night") == 1
