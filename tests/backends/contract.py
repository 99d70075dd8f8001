"""What every backend does, seen through a real console.

A backend's tests subclass Contract, and give the fixture `offered`.
"""

import asyncio
import json
from dataclasses import dataclass

import pytest

from mayrun_verify.notes import PublicKey
from mayrun_verify.runs import verified
from mayrun_verify.summary import summary
from tests.rig.console import LiveConsole, id_in
from tests.rig.team import Team

EVERY_BYTE = bytes(range(256)) * 300


@dataclass
class Offered:
    """A running console that has the profile."""

    console: LiveConsole
    profile: str
    backend: str
    unkept: tuple[str, ...] = ()

    def team(self, policy="allow-all"):
        team = Team(self.console, policy)
        self.console.succeed("profile", "allow", self.profile, "--team", team.name)
        return team


class Contract:
    # Whether what a run printed is still had when it is cut short.
    keeps_partial_output = True

    @pytest.fixture
    def team(self, offered):
        return offered.team()

    async def test_results(self, offered, team):
        async with team.session(profile=offered.profile) as session:
            python = await session.run("print('नमस्ते', 6 * 7)")
            shell = await session.run("echo out; echo err >&2; exit 3", "sh")
            failed = await session.run("x = 1\nraise KeyError('missing')")

        assert (python.status, python.exit_code, python.output) == ("finished", 0, "नमस्ते 42\n")
        assert (shell.status, shell.exit_code, shell.output) == ("finished", 3, "out\nerr\n")
        assert (failed.status, failed.exit_code) == ("finished", 1)
        assert "KeyError: 'missing'" in failed.output
        assert "line 2" in failed.output

    async def test_files(self, offered, team, tmp_path):
        (tmp_path / "in.bin").write_bytes(EVERY_BYTE)
        (tmp_path / "old.txt").write_text("old")
        code = (
            "import os, pathlib\nos.mkdir('out')\nos.remove('old.txt')\n"
            "pathlib.Path('out/été.bin').write_bytes(pathlib.Path('in.bin').read_bytes()[::-1]);"
        )
        async with team.session(profile=offered.profile, work_dir=tmp_path) as session:
            made = await session.run(code)
            later = await session.run("wc -c < out/été.bin", "sh")
        async with team.session(profile=offered.profile) as other:
            elsewhere = await other.run("ls", "sh")

        assert (list(made.files), made.deleted) == (["out/été.bin"], ("old.txt",)), made.output
        assert (tmp_path / "out/été.bin").read_bytes() == EVERY_BYTE[::-1]
        assert int(later.output) == len(EVERY_BYTE)
        assert "in.bin" not in elsewhere.output

    async def test_times(self, offered, team):
        # A hard link retires the sandbox, so the time must travel out and in again.
        dating = "touch -d @1741000000 dated && ln dated again"
        async with team.session(profile=offered.profile) as session:
            await session.run(dating, "sh")
            later = await session.run("stat -c '%Y %h' dated", "sh")

        assert "1741000000 1\n" in later.output

    async def test_timeout(self, offered, team):
        async with team.session(profile=offered.profile, timeout=3) as session:
            slow = await session.run("import time\nprint('begun', flush=True)\ntime.sleep(600)")
            after = await session.run("echo next", "sh")

        assert slow.status == "timed_out"
        assert "after 3 s" in slow.output
        assert "begun" in slow.output or not self.keeps_partial_output
        assert after.output.endswith("next\n")

    async def test_stop(self, offered, team):
        async with team.session(profile=offered.profile) as session:
            running = asyncio.create_task(session.run("echo begun; sleep 600", "sh"))
            request_id = await team.request_that_is("running")
            if self.keeps_partial_output:
                await team.output_arrives()
            await team.reviewer.post(f"/requests/{request_id}/stop")
            stopped, after = await running, await session.run("echo next", "sh")

        assert stopped.status == "stopped"
        assert "Stopped by a reviewer." in stopped.output
        assert after.output.endswith("next\n")

    async def test_refusal(self, offered):
        team = offered.team("review-all")
        async with team.session(profile=offered.profile) as session:
            refused = asyncio.create_task(session.run("touch mark", "sh"))
            await team.reject_next("Not today.")
            assert "Not today." in (await refused).output
            looking = asyncio.create_task(session.run("test -e mark", "sh"))
            await team.approve_next()

            assert (await looking).exit_code == 1
        assert team.times_started() == 1

    async def test_record(self, offered, team):
        async with team.session(profile=offered.profile) as session:
            request_id = id_in((await session.run("print('on the record')")).url)
        receipt = offered.console.succeed("audit", "receipt", request_id)
        key = PublicKey.parse(offered.console.succeed("audit", "key", "show"))

        told = "\n".join(summary(verified(receipt.encode(), [key])))

        assert f"backend: {offered.backend}" in told
        assert "on the record" in json.dumps(team.events())
        for page in (f"/requests/{request_id}/", f"/requests/{request_id}/record"):
            shown = (await team.admin.get(page)).text
            assert offered.backend.capitalize() in shown
            for point in ("bound", "once", "contained", "recorded"):
                is_unkept = point in offered.unkept
                assert (f"Not {point}." in shown, f"NOT {point.upper()}" in told) == (
                    is_unkept,
                ) * 2
