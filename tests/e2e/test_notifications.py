import asyncio
import base64
import email
import email.policy
import hmac
import json
import os
import shutil
import socket
import sqlite3
import sys
import tarfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psycopg
import pytest
from aiosmtpd.controller import Controller

from tests.frameworks import scene
from tests.rig.services import PostgreSQL, new_database
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

CODE = "import socket  # words-of-the-agent"
RELEASE = Path(__file__).parents[1] / "compatibility" / "0.1"
SECRET = "whsec_c3RvcmVkIGluIGNsZWFy"
INSERT = """
INSERT INTO approvals_destination (team_id, name, url, secret, escalations_only, last_error)
SELECT id, 'hook', ?, ?, false, '' FROM approvals_team WHERE name = 'default'
"""


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        (self.server.taken if self.server.is_up else self.server.refused).append(
            (self.headers, body)
        )
        self.send_response(204 if self.server.is_up else 503)
        self.end_headers()


class Mailbox:
    def __init__(self):
        self.is_up, self.taken, self.refused = True, [], []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        (self.taken if self.is_up else self.refused).append(message)
        return "250 OK" if self.is_up else "451 Try later"


@pytest.fixture
def webhook():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.is_up, server.taken, server.refused = True, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def mailbox():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    box = Mailbox()
    box.url = f"mailto://127.0.0.1:{port}?from=mayrun@corp.example&to=team@corp.example&format=text"
    server = Controller(box, hostname="127.0.0.1", port=port)
    server.start()
    yield box
    server.stop()


def add(team, *arguments):
    return team.console.succeed("notify", "add", *arguments, "--team", team.name)


def is_signed(headers, body, secret):
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    expected = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    return headers["webhook-signature"] == f"v1,{base64.b64encode(expected).decode()}"


async def test_mail_and_a_signed_webhook_get_a_link_across_a_restart(own_console, webhook, mailbox):
    team = Team(own_console().start())
    secret = add(team, "hook", webhook.url)
    add(team, "mail", mailbox.url)
    webhook.is_up = mailbox.is_up = False

    async with team.session("words-of-the-agent") as session:
        waiting = asyncio.create_task(session.run(CODE))
        await eventually(lambda: webhook.refused and mailbox.refused)
        team.console.kill()
        webhook.is_up = mailbox.is_up = True
        await asyncio.to_thread(team.console.start)
        await eventually(lambda: not team.console.query("SELECT 1 FROM approvals_delivery"))
    url = (await waiting).url

    ((headers, body),), (mail,) = webhook.taken, mailbox.taken
    assert is_signed(headers, body, secret)
    assert headers["webhook-id"] == webhook.refused[0][0]["webhook-id"]
    assert json.loads(body)["data"]["url"] == url
    assert mail["Subject"] == "Mayrun: analysts asks to run code"
    assert url in mail.get_content()
    assert "words-of" not in body.decode() + mail.get_content()


async def test_an_agent_is_told_to_come_back_across_a_restart(own_console, webhook):
    team = Team(own_console().start())
    secret = add(team, "back", webhook.url, "--agent", "analysts")
    webhook.is_up = False
    async with team.session("words-of-the-agent", key="close-12") as session:
        result = await session.run(CODE, key="call-1", wait=0)

    await team.approve_next("words-of-the-reviewer")
    await eventually(lambda: webhook.refused)
    team.console.kill()
    webhook.is_up = True
    await asyncio.to_thread(team.console.start)
    await eventually(lambda: not team.console.query("SELECT 1 FROM approvals_delivery"))

    ((headers, body),) = webhook.taken
    assert is_signed(headers, body, secret)
    assert headers["webhook-id"] == webhook.refused[0][0]["webhook-id"]
    message = json.loads(body)
    assert message["type"] == "request.ready"
    assert message["data"].pop("expires_at")
    assert message["data"] == {
        "team": team.name,
        "agent": "analysts",
        "session": session.url.split("/")[-2],
        "session_key": "close-12",
        "request": result.url.split("/")[-2],
        "key": "call-1",
        "status": "approved",
        "url": result.url,
    }
    assert team.statuses() == ["approved"]
    assert "answers for the agent analysts" in (await team.admin.get(f"/admin/{team.name}/")).text


async def test_the_example_handler_collects_when_it_is_told(team):
    example = (sys.executable, scene.CHECKOUT / "examples/come_back_later.py")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    secret = add(team, "back", url := f"http://127.0.0.1:{port}/", "--agent", "analysts")

    async with scene.started(team, *example, "listen", str(port), WEBHOOK_SECRET=secret) as handler:
        assert await handler.stdout.readline() == b"listening\n"
        async with scene.started(team, *example, "submit", "order-17") as submitting:
            assert (await scene.printed_by(submitting)).startswith("order-17 pending")
        async with httpx.AsyncClient() as http:
            unsigned = {"type": "request.ready", "data": {"session_key": "other", "key": "name"}}
            assert (await http.post(url, json=unsigned)).status_code == 401

        await team.approve_next()

        printed = await asyncio.wait_for(handler.stdout.readuntil(b"the sandbox is called"), 60)
    assert b"order-17 finished" in printed
    assert team.statuses() == ["finished"]


async def test_only_an_unanswered_request_reaches_the_escalation_address(team, webhook):
    add(team, "manager", webhook.url, "--escalations-only")
    async with team.session() as session:
        answered = asyncio.create_task(session.run(CODE))
        await team.reject_next()
        await answered
        team.set_policy("escalate_after_seconds = 1")

        ignored = asyncio.create_task(session.run("import subprocess"))
        await eventually(lambda: webhook.taken)

        assert team.statuses() == ["rejected", "pending"]
    ((_, body),) = webhook.taken
    assert json.loads(body)["type"] == "request.escalated"
    assert json.loads(body)["data"]["url"] == (await ignored).url


async def test_a_destination_can_be_tried_and_its_address_stays_secret(team, webhook):
    add(team, "hook", f"{webhook.url}?key=hush")
    webhook.is_up = False

    tried = await asyncio.to_thread(
        team.console.command, "notify", "test", "hook", "--team", team.name
    )

    page = (await team.admin.get(f"/admin/{team.name}/")).text
    assert "answered 503" in tried.stderr
    assert "answered 503" in page
    assert "hush" not in page + str(team.events())
    assert "neither an apprise URL" in team.console.command("notify", "add", "x", "nonsense").stderr


def store_in_clear(database, url):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(INSERT, [url, SECRET])


def check_sealed_and_working(console, webhook):
    tested = console.run_alone("notify", "test", "hook")

    assert tested.exit_code == 0, tested.stderr
    assert is_signed(*webhook.taken.pop(), SECRET)
    stored = b"".join(path.read_bytes() for path in console.data.glob("mayrun.sqlite3*"))
    assert webhook.url.encode() not in stored
    assert SECRET.encode() not in stored


on_sqlite = pytest.mark.skipif("TEST_POSTGRESQL" in os.environ, reason="It reads SQLite's files.")


@on_sqlite
def test_a_destination_that_a_release_stored_is_sealed_and_still_works(own_console, webhook):
    console = own_console()
    shutil.unpack_archive(RELEASE / "data.tar.xz", console.data, filter="data")
    store_in_clear(console.data / "mayrun.sqlite3", webhook.url)

    check_sealed_and_working(console, webhook)


@on_sqlite
def test_a_destination_outlives_a_releases_backup_and_a_new_one(own_console, webhook, tmp_path):
    with (
        tarfile.open(RELEASE / "backup.tar.xz") as kept,
        tarfile.open(tmp_path / "old", "w") as old,
    ):
        kept.extractall(tmp_path, filter="data")
        store_in_clear(tmp_path / "mayrun.sqlite3", webhook.url)
        for name in kept.getnames():
            old.add(tmp_path / name, name)
    first, second = own_console(), own_console(MAYRUN_SECRET_KEY="k" * 50)

    first.run_alone("restore", tmp_path / "old", check=True)
    check_sealed_and_working(first, webhook)
    first.run_alone("backup", tmp_path / "new", check=True)
    second.run_alone("restore", tmp_path / "new", check=True)
    check_sealed_and_working(second, webhook)


async def test_on_postgresql_the_web_process_seals_what_is_stored(own_console, webhook):
    with PostgreSQL() as server:
        console = own_console(DATABASE_URL=new_database(server.url))
        console.run_alone("team", "list", check=True)
        with psycopg.connect(console.database_url, autocommit=True) as database:
            database.execute(INSERT.replace("?", "%s"), [webhook.url, SECRET])
            keyless = own_console(DATABASE_URL=console.database_url)
            keyless.run_alone("team", "list", check=True)

            console.start()
            in_clear = "SELECT 1 FROM approvals_destination WHERE url = %s OR secret = %s"
            await eventually(
                lambda: not database.execute(in_clear, [webhook.url, SECRET]).fetchall()
            )

        check_sealed_and_working(console, webhook)
        assert "MAYRUN_SECRET_KEY" in keyless.run_alone("notify", "add", "b", webhook.url).stderr
        console.kill()
        assert "Traceback" not in console.log.read_text()
