"""A console whose data folder is on a small disk that really fills up."""

import asyncio
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.rig.console import LiveConsole
from tests.rig.team import Team
from tests.rig.waiting import eventually

# Needs the right to make a mount namespace, which not every machine grants.
pytestmark = pytest.mark.slow


class SmallDisk:
    """A tmpfs that only a holding process has mounted. Others reach it through that process."""

    def __init__(self, folder):
        script = 'mount -t tmpfs -o size=12m small "$0" && echo mounted && cat'
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"mounted\n"
        self._filler = Path(f"/proc/{self._holder.pid}/root{folder}/filler")
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount"]
        self.enter += ["--preserve-credentials", f"--wd={Path.cwd()}"]

    def fill(self):
        with pytest.raises(OSError, match="No space left"):
            self._filler.write_bytes(bytes(13 * 2**20))

    def free(self):
        self._filler.unlink(missing_ok=True)

    def close(self):
        self._holder.communicate(timeout=10)


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "data").mkdir()
    disk = SmallDisk(tmp_path / "data")
    yield disk
    disk.close()


@pytest.fixture
async def team(disk, tmp_path):
    console = LiveConsole(tmp_path, launcher=disk.enter, MAYRUN_MAX_SANDBOXES="1")
    console.query = lambda sql, *values: console.operate("query", sql, *values)
    yield Team(console.start())
    disk.free()
    try:
        console.succeed("audit", "verify")
    finally:
        console.close()


def fill(disk, team):
    # The write-ahead log has room of its own to reuse, until it is emptied.
    team.console.query("PRAGMA wal_checkpoint(TRUNCATE)")
    disk.fill()


def says_why(result):
    return "cannot write its record (database or disk is full)" in result.output


async def test_nothing_runs_while_the_disk_is_full_and_work_resumes_after(disk, team):
    async with team.session() as session:
        await session.run("print('before')")
        fill(disk, team)

        refused = await session.run("print('during')")
        disk.free()

        assert says_why(refused), refused
        assert "did not run" in refused.output
        assert team.times_started() == 1

        async def runs_again():
            return (await session.run("print('after')")).status == "finished"

        await eventually(runs_again)


async def test_the_console_is_not_ready_while_its_disk_is_full(disk, team):
    def readiness(**query):
        return httpx.get(f"{team.console.url}/readyz", params=query)

    assert readiness().status_code == 200
    fill(disk, team)

    answer, for_routing = readiness(), readiness(ignore="disk")
    disk.free()

    assert (answer.status_code, answer.json().get("disk")) == (503, False)
    assert (for_routing.status_code, for_routing.json().get("disk")) == (200, False)
    await eventually(lambda: readiness().status_code == 200)


async def test_an_agent_waiting_for_review_is_told_and_so_is_the_reviewer(disk, team):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run("import socket"))
        request_id = await team.request_that_is("pending")
        digest = await team.reviewer.digest_shown(request_id)
        fill(disk, team)

        answer = await team.reviewer.post(f"/requests/{request_id}/approve", digest=digest)

        assert (answer.status_code, "cannot write its record" in answer.text) == (507, True)
        assert says_why(await waiting)
        disk.free()
        assert team.times_started() == 0


async def test_a_disk_that_fills_before_a_start_and_before_a_result(disk, team):
    team.use_policy("allow-all")
    async with team.session() as first, team.session() as second:
        running = asyncio.create_task(first.run("import time\ntime.sleep(4)\nprint('late')"))
        await team.request_that_is("running")
        queued = asyncio.create_task(second.run("print('never')"))
        await team.request_that_is("queued")
        fill(disk, team)

        results = await asyncio.gather(running, queued)
        await eventually(lambda: "ERROR The run" in team.console.log.read_text())
        disk.free()

        assert all("cannot write its record" in result.output for result in results), results
        await eventually(lambda: team.statuses()[0] == "unknown")

    # Whichever is stored first: the refusal to start it, or that its agent has gone.
    assert team.statuses()[1] in ("refused", "withdrawn")
    assert team.times_started() == 1
