"""Second steps that release 0.1 stored with django-allauth. `two_step.py` made the folder."""

import json
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.compatibility.two_step import USED, gets_in
from tests.rig.services import PostgreSQL, new_database
from tests.rig.sign_in import code_of

pytestmark = pytest.mark.slow

KEPT = Path(__file__).parent / "0.1-two-step"
TABLES = {
    "sqlite": "SELECT name FROM sqlite_master",
    "postgresql": "SELECT relname FROM pg_class",
}


@pytest.fixture(params=["sqlite", "postgresql"])
def kind(request):
    return request.param


@pytest.fixture
def console(kind, own_console):
    if kind == "sqlite":
        yield own_console(DATABASE_URL="")
        return
    with PostgreSQL() as server:
        yield (console := own_console(DATABASE_URL=new_database(server.url)))
        console.kill(signal.SIGINT)


def assert_opens_whole(console, kind, written_down):
    console.start()
    assert gets_in(console, "plain")
    for name, paper in json.loads(written_down.read_text()).items():
        code, used = code_of(paper["key"]), USED[name]
        assert not gets_in(console, name)
        assert [gets_in(console, name, code) for _ in range(2)] == [True, False]
        worked = [gets_in(console, name, each) for each in paper["codes"]]
        assert worked == [number not in used for number in range(10)]
        assert not gets_in(console, name, paper["codes"][1])
    names = [name for (name,) in console.query(TABLES[kind])]
    assert "approvals_authenticator" in names
    assert [name for name in names if name.startswith(("mfa_", "account_"))] == []
    console.succeed("audit", "verify")


def test_an_upgrade_keeps_apps_and_recovery_codes(console, kind):
    shutil.unpack_archive(KEPT / f"{kind}.tar.xz", console.data, filter="data")
    if kind == "postgresql":
        console.query((console.data / "dump.sql").read_text())

    assert_opens_whole(console, kind, KEPT / f"{kind}.json")


def test_a_restore_keeps_apps_and_recovery_codes(console, kind):
    assert "intact" in console.run_alone("restore", KEPT / "backup.tar.xz").stdout

    assert_opens_whole(console, kind, KEPT / "sqlite.json")


def test_a_secret_that_is_reset_after_an_upgrade_is_nowhere_in_the_file(own_console):
    console = own_console(DATABASE_URL="")
    shutil.unpack_archive(KEPT / "sqlite.tar.xz", console.data, filter="data")
    stored = [json.loads(data) for (data,) in console.query("SELECT data FROM mfa_authenticator")]
    secrets = [each.get("secret") or each["seed"] for each in stored]

    for name in USED:
        console.succeed("user", "reset-totp", name)

    with closing(sqlite3.connect(file := console.data / "mayrun.sqlite3")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert [each.encode() in file.read_bytes() for each in secrets] == [False] * 4
