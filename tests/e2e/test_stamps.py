"""Time stamps on a real console, from an authority on localhost."""

import signal
import threading
import time

import pytest

from approvals.actions.checkpoints import STAMP_SECONDS
from tests.rig.authority import SECRET, Authority
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow


async def test_runs_go_on_through_an_outage_and_stamps_outlast_a_backup(own_console, tmp_path):
    (share := tmp_path / "share").mkdir()
    with Authority(tmp_path / "authority").serving() as authority:
        authority.answer = lambda query: 503
        sending = {"MAYRUN_CHECKPOINT_FOLDER": str(share), "MAYRUN_CHECKPOINT_SECONDS": "1"}
        console = own_console(**sending, **authority.environment).start()
        team = Team(console, "allow-all")
        async with team.session() as session:
            assert (await session.run("print(1)")).exit_code == 0
        await eventually(lambda: "not stamped" in console.log.read_text())
        assert "HTTP 503" in (await team.auditor.get("/audit/integrity/")).text
        examined = console.command("doctor")
        assert (examined.exit_code, "HTTP 503" in examined.stdout) == (1, True)

        authority.answer = authority.reply
        await eventually(lambda: any(share.glob("*.tsr")))
        console.succeed("backup", tmp_path / "backup.tar")
        console.kill(signal.SIGINT)

    trusting = ("audit", "verify", "--authority", authority.root)
    assert "stamps cover all of them" in console.succeed(*trusting, "--checkpoint", share)
    assert SECRET not in console.log.read_text()
    restored = own_console()
    assert restored.run_alone("restore", tmp_path / "backup.tar").exit_code == 0
    assert "stamps cover the first" in restored.succeed(*trusting)


async def test_an_authority_that_hangs_holds_up_no_checkpoint_and_no_shutdown(
    own_console, tmp_path
):
    (share := tmp_path / "share").mkdir()
    over = threading.Event()
    with Authority(tmp_path / "authority").serving() as authority:
        authority.answer = lambda query: over.wait(120) and 503
        sending = {"MAYRUN_CHECKPOINT_FOLDER": str(share), "MAYRUN_CHECKPOINT_SECONDS": "1"}
        console = own_console(**sending, **authority.environment).start()
        try:
            team = Team(console, "allow-all")
            asked = len(authority.queries)
            await eventually(lambda: len(authority.queries) > asked, 60)
            asked_at, sent = time.monotonic(), len(list(share.iterdir()))

            await team.auditor.get("/audit/people/export")
            await eventually(lambda: len(list(share.iterdir())) > sent)
            console.kill(signal.SIGINT)

            assert time.monotonic() - asked_at < STAMP_SECONDS
        finally:
            over.set()
    assert "Traceback" not in console.log.read_text()
