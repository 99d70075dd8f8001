import asyncio
import os
import re
from pathlib import Path

MANUAL = (Path(__file__).parents[2] / "docs/reference/api.md").read_text()


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL))


async def test_the_walk_with_curl_runs_as_written(team, tmp_path):
    team.use_policy("review-all")
    shell = await asyncio.create_subprocess_exec(
        *("sh", "-eu", "-c", blocks("sh")),
        env=os.environ | {"MAYRUN_URL": team.console.url, "MAYRUN_TOKEN": team.token},
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
    )

    await team.approve_next()
    printed, _ = await shell.communicate()

    assert (shell.returncode, printed.decode()) == (0, blocks("text"))
    assert (tmp_path / "total.txt").read_text() == "42"
