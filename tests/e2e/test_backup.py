import asyncio
import io
import tarfile

import pytest

from tests.rig.console import COLD, LiveConsole
from tests.rig.services import BucketStandIn, PostgreSQL, new_database
from tests.rig.team import Team

WRITE = "open('made.csv', 'w').write('नमस्ते,1')\nprint('made it')"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def original(tmp_path_factory):
    """A console that is backed up while it works, with one approval still unused."""
    console = LiveConsole(tmp_path_factory.mktemp("original"), **COLD).start()
    team, busy = Team(console), Team(console, "allow-all")
    path = console.data.parent / "backup.tar"
    async with team.session() as session, busy.session() as other:
        assert (await session.run(WRITE)).exit_code == 0
        waiting = asyncio.create_task(session.run("import socket"))
        await team.request_that_is("pending")
        backing_up = asyncio.create_task(asyncio.to_thread(console.run_alone, "backup", path))
        while not backing_up.done():
            assert (await other.run("date +%N > now", "sh")).exit_code == 0
        assert backing_up.result().exit_code == 0, backing_up.result().stderr
        await team.approve_next()
        assert (await waiting).exit_code == 0
    yield team, path
    console.close()


async def check_restored(copy, team, path):
    restored = copy.run_alone("restore", path)
    assert "The record is intact" in restored.stdout, restored.stderr
    assert copy.succeed("audit", "key", "show") == team.console.succeed("audit", "key", "show")

    same_team = team.on(copy.start())
    assert same_team.statuses() == ["finished", "withdrawn"]
    found = copy.succeed("audit", "export", "--search", "made it")
    assert str(next(iter(same_team.requests()))) in found
    async with same_team.session() as session:
        assert await (await session.run(WRITE)).files["made.csv"].read() == "नमस्ते,1".encode()
    assert "intact" in copy.succeed("audit", "verify")
    assert "Traceback" not in copy.log.read_text()


async def test_a_backup_made_while_serving_restores_and_runs_nothing_again(original, own_console):
    team, path = original

    await check_restored(own_console(), team, path)

    assert path.stat().st_mode & 0o777 == 0o600


async def test_a_console_moves_to_postgresql_and_a_bucket(original, tmp_path):
    with PostgreSQL() as postgresql, BucketStandIn() as s3:
        bucket, environment = s3.new_bucket()
        moved = LiveConsole(tmp_path, DATABASE_URL=new_database(postgresql.url), **environment)
        try:
            await check_restored(moved, *original)
            assert not (moved.data / "mayrun.sqlite3").exists()
            assert not list(moved.data.glob("files/*"))
            assert "pg_dump" in moved.command("backup", tmp_path / "refused.tar").stderr

            next(each for each in bucket.objects.all() if len(each.key) > 64).put(Body=b"forged")
            assert "damaged" in moved.command("audit", "verify").stderr
        finally:
            moved.close()


def test_a_restore_never_replaces_a_record(original):
    team, path = original

    assert "has a record already" in team.console.run_alone("restore", path).stderr


def test_a_backup_never_replaces_a_file(original):
    team, path = original
    before = path.read_bytes()

    assert "File exists" in team.console.command("backup", path).stderr
    assert path.read_bytes() == before


def test_a_broken_backup_is_refused_and_a_whole_one_still_restores(original, own_console):
    whole, copy = original[1].read_bytes(), own_console()
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        last_file = archive.getmembers()[-2]
    broken = {
        "not a whole backup": b"id,amount\n",
        "cut short": whole[: last_file.offset],
        "newer Mayrun": whole.replace(b'{"version": 1}', b'{"version": 2}', 1),
        "other content": whole[: last_file.offset_data] + b"!" + whole[last_file.offset_data + 1 :],
        "database is damaged": whole.replace(b"SQLite format 3", b"Sqlite format 3", 1),
    }

    for cause, content in broken.items():
        assert cause in copy.run_alone("restore", "-", input=content).stderr

    assert copy.run_alone("restore", "-", input=whole).exit_code == 0
