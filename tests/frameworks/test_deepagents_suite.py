"""LangChain's `SandboxIntegrationTests`, in an environment of their own, against a real console."""

import pytest

from approvals.policy.findings import Category
from tests.frameworks.scene import PROGRAMS, printed_by, started
from tests.rig.team import Team

ALLOWS_ALL_CODE = "[categories]\n" + "".join(f'{each} = "allow"\n' for each in Category)


@pytest.mark.slow
async def test_langchains_sandbox_tests_pass(console, python_with, tmp_path):
    # Nobody is there to approve the suite's commands. Its results are masked as usual.
    team = Team(console)
    team.set_policy(ALLOWS_ALL_CODE)
    python = python_with("deepagents", "langchain-tests==1.1.9")
    settings = tmp_path / "pytest.ini"
    settings.write_text(
        "[pytest]\nasyncio_mode = auto\nasyncio_default_fixture_loop_scope = function\n"
    )
    options = ["-c", settings, "--noconftest", "-p", "no:cacheprovider", "-q", "--tb=short"]

    async with started(
        team, python, "-m", "pytest", *options, PROGRAMS / "sandbox_suite.py"
    ) as suite:
        printed = await printed_by(suite)

    assert "84 passed, 2 xfailed" in printed
