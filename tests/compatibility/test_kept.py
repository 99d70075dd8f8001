"""What each released version stored still opens. `keep.py` made the folders beside this file."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from uuid import UUID

import pytest

from approvals.policy.rules import parse_policy
from mayrun_verify.command import main
from mayrun_verify.notes import keys_in
from mayrun_verify.runs import verified
from mayrun_verify.summary import summary
from sandbox.blocks import Block, Language
from tests.frameworks.scene import printed_by, started
from tests.rig.team import Team

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
ASKED_AGENT = """
import asyncio, mayrun

async def main():
    async with mayrun.Console.from_env().session("Old") as session:
        first = await session.run("import socket; print(6 * 7)")
        second = await session.tool("import socket; print(6 * 7)", explanation="To name the host.")
    print(mayrun.__file__, first.status, first.exit_code, first.output, second)

asyncio.run(main())
"""


@pytest.fixture(params=["0.1"])
def kept(request):
    return HERE / request.param


def test_a_receipt_verifies(kept):
    receipt = verified((kept / "receipt.json").read_bytes(), keys_in(str(kept / "public-key")))

    assert "reason: For the record." in "\n".join(summary(receipt))


def test_a_policy_means_what_it_did(kept):
    policy = parse_policy((kept / "policy.toml").read_text())
    code = {"python -c 'import ours'": "allow", "env": "review", "pip install ours": "deny"}

    verdicts = {each: policy.judge([Block(Language.SHELL, each)], None).verdict for each in code}

    assert (policy.expiry_seconds, verdicts) == (600, code)


async def test_a_data_folder_verifies_shows_all_and_takes_more(kept, own_console, tmp_path):
    console = own_console()
    shutil.unpack_archive(kept / "data.tar.xz", console.data, filter="data")
    old = console.start().query("SELECT id FROM approvals_request")
    cookie = console.operate("signed_in", "later", "team-1", "auditor")[1]

    assert len(old) == 7
    for (request_id,) in old:
        for page in ("", "record"):
            assert console.operate("queries_for", f"/requests/{UUID(request_id)}/{page}", cookie)
    for page in ("policies/", "policies/team-1/1/", "people/", "oversight/"):
        assert console.operate("queries_for", f"/audit/{page}", cookie)
    assert "copy.csv" in console.succeed("audit", "export", "--file", "sales.csv")
    async with Team(console, name="later").session() as session:
        assert (await session.run("print(1)")).output == "1\n"
    evidence = ["--checkpoint", kept / "kept.checkpoint", "--key", kept / "public-key"]
    for name, filters in {"all.zip": [], "sales.zip": ["--file", "sales.csv"]}.items():
        console.succeed("audit", "pack", *filters, tmp_path / name)
        assert main(list(map(str, [tmp_path / name, *evidence]))) == 0
    assert "agrees with every checkpoint" in console.succeed("audit", "verify", *evidence)


async def test_a_client_passes_on_a_question_and_its_reply(kept, team, tmp_path):
    shutil.unpack_archive(kept / "client.tar.xz", tmp_path, filter="data")

    async with started(team, sys.executable, "-c", ASKED_AGENT, PYTHONPATH=str(tmp_path)) as agent:
        asked = await team.request_that_is("pending")
        await team.reviewer.decide("ask", asked, "Why a socket?")
        await team.approve_next()
        printed = await printed_by(agent)

    assert printed.startswith(f"{tmp_path}/mayrun/__init__.py asked 1 ")
    assert "Why a socket?" in printed
    assert printed.endswith(" 42\n")
    assert "To name the host." in (await team.reviewer.get(f"/requests/{asked}/")).text


def test_no_sign_in_from_a_database_that_others_could_read_survives(own_console):
    console = own_console(DATABASE_URL="")
    shutil.unpack_archive(HERE / "0.1/data.tar.xz", console.data, filter="data")
    with closing(sqlite3.connect(console.data / "mayrun.sqlite3")) as database, database:
        database.execute("INSERT INTO django_session VALUES ('seen', '', '2999-01-01 00:00:00')")

    console.succeed("team", "list")

    assert console.query("SELECT session_key FROM django_session") == []


def test_a_backup_restores(kept, own_console):
    assert "intact" in own_console().run_alone("restore", kept / "backup.tar.xz").stdout
