"""Each extra in an environment of its own, where it must be enough for its example."""

import subprocess
import sys

import pytest

from tests.frameworks import scene
from tests.rig.waiting import eventually

FRAMEWORKS = {"agent_framework", "autogen", "autogen_agentchat", "autogen_core", "mcp"}


def test_importing_the_client_imports_no_framework():
    program = "import sys, mayrun; print(*sys.modules)"

    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert "mayrun" in imported
    assert not FRAMEWORKS & set(imported)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_part_without_its_extra_names_it(console, tmp_path):
    python = scene.environment_with(tmp_path, scene.client())
    session = f"import mayrun; mayrun.Console({console.url!r}, 'token').session('A')"

    for command, extra in [
        ([python, "-c", f"{session}.executor"], "autogen"),
        ([python, "-c", f"{session}.agent('a')"], "autogen"),
        ([python, "-c", f"{session}.termination"], "autogen"),
        ([python, "-c", f"{session}.legacy_executor"], "autogen-legacy"),
        ([python.with_name("mayrun-mcp")], "mcp"),
    ]:
        ran = subprocess.run(command, capture_output=True, text=True)

        assert ran.returncode == 1
        assert f'pip install "./client[{extra}]"' in ran.stderr.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("example", "extra", "others", "expected"),
    [
        ("autogen_saved_team.py", "autogen", ["autogen-ext"], "42\n"),
        ("autogen_legacy.py", "autogen-legacy", [], "Code output: 42\n"),
        ("agent_framework_tool.py", "agent-framework", [], "The tool says: 42\n"),
        ("mcp_client.py", "mcp", [], "\n42\n"),
    ],
)
async def test_an_extra_runs_its_example(team, tmp_path, example, extra, others, expected):
    python = scene.environment_with(tmp_path, scene.client(extra), *others)
    program = scene.CHECKOUT / "examples" / example

    async with scene.started(team, python, program, PATH=str(python.parent)) as process:
        await eventually(team.statuses, seconds=180)
        await team.approve_next()

        assert expected in await scene.printed_by(process)
