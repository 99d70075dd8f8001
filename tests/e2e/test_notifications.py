import asyncio
import base64
import email
import email.policy
import hmac
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.rig.team import Team
from tests.rig.waiting import eventually

CODE = "import socket  # words-of-the-agent"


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
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    expected = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(expected).decode()}"
    assert headers["webhook-id"] == webhook.refused[0][0]["webhook-id"]
    assert json.loads(body)["data"]["url"] == url
    assert mail["Subject"] == "Mayrun: analysts asks to run code"
    assert url in mail.get_content()
    assert "words-of" not in body.decode() + mail.get_content()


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
