"""The record's upkeep and commands, on a real console."""

import shutil

import pytest

from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

SECRET = "☃❄⛄"


def holders_of(text, folder):
    return [p.name for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


@pytest.mark.slow
async def test_checkpoints_leave_by_themselves_and_expose_a_restored_backup(own_console, tmp_path):
    (share := tmp_path / "share").mkdir()
    console = own_console(MAYRUN_CHECKPOINT_FOLDER=str(share), MAYRUN_CHECKPOINT_SECONDS="1")
    key = console.succeed("audit", "key", "show")
    backup = shutil.copytree(console.data, tmp_path / "backup")
    team = Team(console.start())
    ((size,),) = console.query("SELECT MAX(number) FROM approvals_event")

    await eventually(lambda: any(int(p.stem[-12:]) >= size for p in share.glob("*.checkpoint")))

    assert "Not verified yet" in (await team.auditor.get("/audit/")).text
    assert "agrees" in console.succeed("audit", "verify", "--checkpoint", share, "--key", key)
    assert "Verified on" in (await team.auditor.get("/audit/")).text
    restored = own_console(MAYRUN_DATA=str(backup))
    assert "intact" in restored.succeed("audit", "verify")
    exposed = restored.command("audit", "verify", "--checkpoint", share, "--key", key)
    assert (exposed.exit_code, "cut short" in exposed.stderr) == (1, True)


async def test_erased_content_leaves_every_byte_of_the_data_folder(console):
    team = Team(console, "allow-all")
    async with team.session(f"About {SECRET}") as session:
        await session.run(f"print('{SECRET}', file=open('{SECRET}', 'w'))\nprint('{SECRET}')")
    assert SECRET in console.succeed("audit", "export", "--search", SECRET, "--format", "csv")
    assert holders_of(SECRET, console.data)

    await team.admin.post(f"/sessions/{id_in(session.url)}/erase", reason="Asked.")

    await eventually(
        lambda: not console.query("SELECT 1 FROM approvals_erasure WHERE NOT is_scrubbed")
    )
    assert holders_of(SECRET, console.data) == []
    assert "erased on the record" in console.succeed("audit", "verify")
