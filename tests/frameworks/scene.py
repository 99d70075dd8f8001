"""What every framework goes through: a person rejects its first code and approves its second."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tests.rig.waiting import eventually

CHECKOUT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
FIRST = "import socket\nprint('first', 'ran')"
SECOND = "import socket\nprint('second', 'ran')"
ONCE = """import socket
with open('runs.txt', 'a') as runs:
    runs.write('ran\\n')
print('runs:', len(open('runs.txt').readlines()))"""


async def overnight(team, *command, **environment):
    """The program is killed while it waits, and started again after an approval and a restart."""
    async with started(team, *command, **environment):
        await eventually(lambda: "pending" in team.statuses(), seconds=120)
    await team.approve_next()
    team.console.kill()
    team.console.start()
    assert team.statuses() == ["approved"]
    async with started(team, *command, **environment) as process:
        printed = await printed_by(process)
    assert team.statuses() == ["finished"]
    return printed


async def runs_in_sandbox(team, session_key):
    """How often `ONCE` has run, as the sandbox's own files have it."""
    async with team.session(key=session_key) as session:
        return int((await session.run("print(len(open('runs.txt').readlines()))")).output)


async def reject_then_approve(team):
    await team.reject_next("Not like that.")
    await team.approve_next("Better.")


def assert_both_were_told(team, refusal, result):
    assert "rejected the code, so it did not run" in refusal
    assert "Not like that." in refusal
    assert "Better.\nsecond ran" in result
    assert team.statuses() == ["rejected", "finished"]


def access_of(team):
    return {"MAYRUN_URL": team.console.url, "MAYRUN_TOKEN": team.token}


def sessions_of(team):
    """Each session's title and whether it is open, by title."""
    rows = team.console.query(
        "SELECT title, ended_at FROM approvals_session s "
        "JOIN approvals_team t ON t.id = team_id WHERE t.name = ?",
        team.name,
    )
    return sorted((title, "ended" if ended_at else "open") for title, ended_at in rows)


@asynccontextmanager
async def started(team, *command, **environment):
    """A program with the team's token, and this environment's commands on its path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    process = await asyncio.create_subprocess_exec(
        *command,
        env=access_of(team) | {"PATH": path} | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def printed_by(process):
    printed = (await process.communicate())[0].decode()
    assert process.returncode == 0, printed
    return printed


def environment_with(folder, *requirements):
    """The Python of a new environment. Whatever the lock file names is held to its version."""
    uv = [sys.executable, "-m", "uv", "--quiet"]
    python = folder / "bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    pins = ["--constraint", folder / "pins"]
    replaced = tuple(f"{each.partition('==')[0]}==" for each in requirements if "==" in each)
    locked = (CHECKOUT / "requirements.lock").read_text().splitlines(keepends=True)
    pins[1].write_text("".join(line for line in locked if not line.startswith(replaced)))
    fresh = ["--reinstall-package", "mayrun-client"]
    subprocess.run(
        [*uv, "pip", "install", "--python", python, *pins, *fresh, *requirements], check=True
    )
    return python


def client(extra=None):
    return f"{CHECKOUT / 'client'}[{extra}]" if extra else str(CHECKOUT / "client")
