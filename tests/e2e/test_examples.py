import asyncio
import os
import re
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


async def printed_by(example, team):
    environment = os.environ | {"MAYRUN_URL": team.console.url, "MAYRUN_TOKEN": team.token}
    process = await asyncio.create_subprocess_exec(
        sys.executable, CHECKOUT / "examples" / example, env=environment, stdout=-1
    )
    printed = (await process.communicate())[0].decode()
    assert process.returncode == 0
    return printed


async def test_the_example_with_no_framework(team):
    assert "sum of squares: 55\n\nn,square\n1,1\n" in await printed_by("no_framework.py", team)


async def test_the_example_team(team):
    printing = asyncio.create_task(printed_by("autogen_team.py", team))

    await team.approve_next("Do not TERMINATE yet.")

    assert re.search(r"not TERMINATE yet.*removed 'draft.txt'.*analyst", await printing, re.S)


async def test_the_program_in_the_readme(team, tmp_path, monkeypatch):
    program = re.search(r"````python\n(.*?)````", (CHECKOUT / "README.md").read_text(), re.S)[1]
    # Models often say the stop word in the same breath as their code.
    hasty = program.replace('sales.csv\\n```"', 'sales.csv\\n```\\nTERMINATE"')
    assert hasty != program
    (tmp_path / "team.py").write_text(hasty)
    (tmp_path / "sales.csv").write_text("region\nnorth\n")
    monkeypatch.chdir(tmp_path)
    team.use_policy("review-all")
    printing = asyncio.create_task(printed_by(tmp_path / "team.py", team))

    await team.approve_next("Count the TERMINATED too.")

    assert "TERMINATED too.\n2 sales.csv\nanalyst: Counted." in await printing
