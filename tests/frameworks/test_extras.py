"""Each extra must be enough for its example. `make test-frameworks` installs each alone."""

import subprocess
import sys

import pytest

from tests.frameworks import scene, test_adk
from tests.rig.waiting import eventually

FRAMEWORKS = {
    *("agent_framework", "agents", "autogen", "autogen_agentchat", "autogen_core", "deepagents"),
    *("google.adk", "langchain", "langchain_core", "langgraph", "mcp", "openai", "pydantic_ai"),
}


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
        ([python, "-c", f"{session}.langchain_tool()"], "langchain"),
        ([python, "-c", f"{session}.deepagents_backend()"], "deepagents"),
        ([python, "-c", f"{session}.pydantic_ai_tool()"], "pydantic-ai"),
        ([python, "-c", f"{session}.openai_agents_tool()"], "openai-agents"),
        ([python, "-c", f"{session}.adk_executor()"], "google-adk"),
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
        ("openai_agents_tool.py", "openai-agents", [], "The tool says: 42\n"),
        ("adk_executor.py", "google-adk", test_adk.PINS, "Code execution result:\n42\n"),
    ],
)
async def test_an_extra_runs_its_example(team, python_with, example, extra, others, expected):
    python = python_with(extra, *others)
    program = scene.CHECKOUT / "examples" / example

    async with scene.started(team, python, program, PATH=str(python.parent)) as process:
        await eventually(team.statuses, seconds=180)
        await team.approve_next()

        assert expected in await scene.printed_by(process)
