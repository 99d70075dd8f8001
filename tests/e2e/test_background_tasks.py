"""Packs and verifications on real consoles, whose processes are stopped while they work."""

import asyncio
import hashlib
import os
import signal
import sys
import tarfile
from contextlib import closing, suppress
from pathlib import Path
from subprocess import PIPE

import httpx
import pytest

from approvals import limits
from mayrun_verify.command import main as mayrun_verify
from tests.rig.console import COLD, LiveConsole, id_in
from tests.rig.services import BucketStandIn, PostgreSQL, Redis, new_database
from tests.rig.tasks import holding
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


def helpers_of(process):
    """The ids of its children that carry out a task."""
    found = []
    for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            found += [
                int(child)
                for child in children.read_text().split()
                if b"console.process.task" in Path(f"/proc/{child}/cmdline").read_bytes()
            ]
    return found


async def test_a_verification_can_be_cancelled_and_outlives_a_restart(own_console):
    console = own_console().start()
    auditor = Team(console).auditor

    async def is_intact():
        return "found the record intact" in (await auditor.get("/audit/integrity/")).text

    with holding(console, "stored-files"):
        await auditor.post("/audit/integrity/verify")
        await eventually(lambda: helpers_of(console.process))
        await auditor.post("/audit/integrity/cancel")
        await eventually(lambda: not helpers_of(console.process))

        await auditor.post("/audit/integrity/verify")
        (helper,) = await eventually(lambda: helpers_of(console.process))
        await eventually(lambda: os.getpriority(os.PRIO_PROCESS, helper) > os.nice(0), 60)
        console.kill(signal.SIGTERM)
        assert not Path(f"/proc/{helper}").exists()
    console.start()

    await eventually(is_intact, 120)
    assert "Traceback" not in console.log.read_text()


async def test_a_short_pack_is_made_at_once_and_is_in_no_backup(own_console, tmp_path):
    console = own_console().start()
    auditor = Team(console).auditor
    page = (await auditor.post("/audit/packs/new?q=a-customers-name")).headers["Location"]

    async def is_ready():
        assert not helpers_of(console.process)
        return "Download the pack" in (await auditor.get(page)).text

    await eventually(is_ready, 60)

    console.succeed("audit", "verify")
    if not console.database_url:
        console.succeed("backup", backup := tmp_path / "backup.tar")
        with tarfile.open(backup) as archive:
            assert b"a-customers-name" not in archive.extractfile("mayrun.sqlite3").read()
            assert not [name for name in archive.getnames() if "pack" in name]


async def test_the_guides_walk_through_the_api_runs_as_written(team, tmp_path):
    guide = (Path(__file__).parents[2] / "docs/guides/evidence.md").read_text()
    script = guide.partition("## By API")[2].split("```")[1].removeprefix("sh")
    role = ["--role", "auditor", "--team", team.name]
    variables = {
        "MAYRUN_URL": team.console.url,
        "MAYRUN_TOKEN": team.console.succeed("token", "create", "siem", *role),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    (tmp_path / "mayrun.pub").write_text(team.console.succeed("audit", "key", "show"))

    shell = await asyncio.create_subprocess_exec(
        *("sh", "-eu", "-c", script), env=os.environ | variables, cwd=tmp_path, stdout=PIPE
    )

    printed, _ = await shell.communicate()
    assert (shell.returncode, printed.split()[:2]) == (0, [b"VERIFIED.", b"0"])


async def test_another_process_makes_a_long_pack_if_one_dies_and_an_erasure_deletes_it(tmp_path):
    with PostgreSQL() as postgresql, Redis() as redis, BucketStandIn() as s3:
        bucket, environment = s3.new_bucket()
        environment |= {"DATABASE_URL": new_database(postgresql.url), "REDIS_URL": redis.url}
        with closing(LiveConsole(tmp_path, MAYRUN_LEASE_SECONDS="8", **COLD | environment)) as c:
            await _outlive_a_process(c.start("--runner"), bucket, tmp_path / "pack.zip")


async def _outlive_a_process(console, bucket, path):
    team = Team(console, "allow-all")
    secret = console.succeed("token", "create", "siem", "--role", "auditor", "--team", team.name)
    async with team.session() as session:
        for _ in range(limits.SHORT_PACK_REQUESTS + 1):
            assert (await session.run("true", "sh")).exit_code == 0

    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {secret}"}, timeout=60) as api:
        with holding(console, "signing"):
            asked = (await api.post(f"{console.url}/api/v1/packs", json={})).json()
            await eventually(lambda: helpers_of(console.process))
            url = f"{console.another_process().start().url}/api/v1/packs/{asked['id']}"
            console.kill()

        async def ended():
            pack = (await api.get(url)).json()
            return pack["final"] and pack

        pack = await eventually(ended, 180)
        assert (pack["problem"], pack["requests"]) == ("", limits.SHORT_PACK_REQUESTS + 1)
        path.write_bytes(content := (await api.get(f"{url}/file")).content)
        assert hashlib.sha256(content).hexdigest() == pack["sha256"]
        assert mayrun_verify([str(path), "--key", pack["public_key"]]) == 0
        assert console.query("SELECT attempt FROM approvals_task") == [(2,)]
        assert list(bucket.objects.filter(Prefix="console/packs/"))

        console.succeed("audit", "erase", id_in(session.url), "--reason", "Asked to.", "--yes")

        assert not list(bucket.objects.filter(Prefix="console/packs/"))
        assert (await api.get(f"{url}/file")).status_code == 409
    console.succeed("audit", "verify")
