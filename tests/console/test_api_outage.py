"""What an agent hears when the database fails. The faults are raised by stand-ins."""

import json
import sqlite3
import uuid

import pytest
from asgiref.testing import ApplicationCommunicator
from django.db import InterfaceError, OperationalError, connection

from approvals.db import disk_full
from approvals.models import Token
from console.process.asgi import application
from console.sockets import agent as agent_socket
from tests.rig.agent import Agent

AWAY = pytest.mark.parametrize("fault", [OperationalError, InterfaceError])


@pytest.fixture(autouse=True)
def no_outage_outlives_its_test(monkeypatch):
    monkeypatch.setattr(disk_full, "_last", None)


def raising(error):
    def fail(*arguments):
        raise error

    return fail


@AWAY
def test_a_database_that_is_away_asks_for_the_call_again(cast, fault):
    with connection.execute_wrapper(raising(fault("the connection is closed"))):
        answer = Agent(cast).open()

    assert (answer.status_code, answer["Retry-After"]) == (503, "1")


def test_a_full_disk_does_not_ask_for_the_call_again(cast):
    def full(execute, sql, *rest):
        if sql.startswith(("INSERT", "UPDATE")):
            cause = sqlite3.OperationalError()
            cause.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise OperationalError("database or disk is full") from cause
        return execute(sql, *rest)

    with connection.execute_wrapper(full):
        answer = Agent(cast).open()

    assert (answer.status_code, answer.get("Retry-After")) == (507, None)


@AWAY
@pytest.mark.parametrize(
    ("kind", "route", "first"),
    [
        ("websocket", "requests/{}/watch", "websocket.connect"),
        ("http", "sessions/{}/inputs", "http.request"),
    ],
)
async def test_so_do_a_handshake_and_a_large_upload(db, monkeypatch, fault, kind, route, first):
    monkeypatch.setattr(Token, "issued_as", raising(fault("the connection is closed")))
    path, headers = f"/api/v1/{route.format(uuid.uuid4())}", [(b"content-length", b"99999999")]
    call = ApplicationCommunicator(application, {"type": kind, "path": path, "headers": headers})

    await call.send_input({"type": first})
    head, body = await call.receive_output(30), await call.receive_output(30)
    call.stop()

    assert (head["status"], dict(head["headers"])[b"retry-after"]) == (503, b"1")
    assert json.loads(body["body"])["error"] == "unavailable"


async def test_an_agent_that_leaves_meanwhile_is_noted_as_gone_afterwards(db, monkeypatch):
    faults, noted = [OperationalError(), InterfaceError()], []

    class Socket(agent_socket.AgentSocket):
        def admit(self):
            return []

        def news(self):
            return None

        def left(self):
            if faults:
                raise faults.pop()
            noted.append("gone")

    monkeypatch.setattr(agent_socket, "HANG_UP_RETRY_SECONDS", 0)
    call = ApplicationCommunicator(Socket.as_asgi(), {"type": "websocket"})
    await call.send_input({"type": "websocket.connect"})
    await call.send_input({"type": "websocket.disconnect", "code": 1006})
    await call.wait(30)

    assert noted == ["gone"]
