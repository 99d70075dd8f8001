"""Expiry and limits, as an agent and an operator meet them."""

import asyncio
import json
import re
import uuid

import pytest
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from mayrun import MayrunError
from tests.rig.team import Team
from tests.rig.waiting import eventually


def token_command(team, *arguments):
    return team.console.succeed("token", *arguments, "--team", team.name)


def watch(team, request_id):
    url = f"ws{team.console.url.removeprefix('http')}/api/v1/requests/{request_id}/watch"
    return connect(url, additional_headers={"Authorization": f"Bearer {team.token}"})


async def refused_handshake(team, request_id):
    with pytest.raises(InvalidStatus) as refusal:
        await watch(team, request_id)
    return refusal.value.response


async def test_expiry_closes_sockets_and_tells_the_model(team):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run("import socket"))
        request_id = await team.request_that_is("pending")
        async with watch(team, request_id) as socket:
            await socket.recv()

            team.console.query(
                "UPDATE approvals_token SET expires_at = created_at "
                "WHERE team_id = (SELECT id FROM approvals_team WHERE name = ?)",
                team.name,
            )

            with pytest.raises(ConnectionClosed, match="4403"):
                await socket.recv()
        assert "The token expired on" in (await waiting).output
        assert await session.termination([])
    assert json.loads((await refused_handshake(team, request_id)).body)["error"] == "token_expired"
    assert team.statuses() == ["withdrawn"]
    assert token_command(team, "list") == ""


async def test_disabling_an_owner_closes_sockets_and_tells_the_model(team):
    owner = team.second_reviewer.name
    team.token = token_command(team, "create", "owned", "--owner", owner)
    async with team.session() as session:
        waiting = asyncio.create_task(session.run("import socket"))
        async with watch(team, await team.request_that_is("pending")) as socket:
            await socket.recv()

            team.console.succeed("user", "disable", owner)

            with pytest.raises(ConnectionClosed, match="4403"):
                await asyncio.wait_for(socket.recv(), 20)
        assert "revoked" in (await waiting).output
        assert await session.termination([])
    assert team.statuses() == ["withdrawn"]


async def test_commands_show_expiry_use_and_limits(team):
    token_command(team, "create", "nightly", "--expires-in", "30")
    async with team.session():
        _, analysts, nightly = token_command(team, "list").splitlines()
    token_command(team, "limit", "nightly", "--stored-mib", "5")

    assert re.search(r" never +[-\d]{10} \d\d:\d\d$", analysts)
    assert re.search(r" [-\d]{10} \d\d:\d\d +never$", nightly)
    assert token_command(team, "limit", "nightly", "--open-requests", "3").splitlines() == [
        "LIMIT           USED  ALLOWED",
        "calls a minute  -     60,000",
        "open requests   0     3",
        "stored MiB      0.0   5",
    ]
    assert " 10,000" in token_command(team, "limit", "nightly", "--reset")


async def test_handshakes_count_towards_the_rate(team):
    token_command(team, "limit", "analysts", "--calls-a-minute", "1")

    # Three, since a new minute may begin among them.
    answers = [await refused_handshake(team, uuid.uuid4()) for _ in range(3)]

    throttled = next(answer for answer in answers if answer.status_code == 429)
    assert 1 <= int(throttled.headers["Retry-After"]) <= 60


async def test_a_wait_for_room_can_be_cancelled_and_leaves_nothing_behind(team, caplog):
    token_command(team, "limit", "analysts", "--open-requests", "1")
    async with team.session() as one, team.session() as other:
        first = asyncio.create_task(one.run("import socket"))
        await team.request_that_is("pending")
        token, blocks = CancellationToken(), [CodeBlock("print(1)", "python")]
        second = asyncio.create_task(other.executor.execute_code_blocks(blocks, token))
        await eventually(lambda: "their turn. Waiting." in caplog.text)

        token.cancel()

        await asyncio.wait([second], timeout=3)
        assert "withdrew" in second.result().output
        await team.reject_next()
        await first
    assert team.statuses() == ["rejected"]


async def test_a_token_with_no_room_gets_a_refusal_that_the_model_can_read(console, tmp_path):
    team = Team(console, "allow-all")
    token_command(team, "limit", "analysts", "--stored-mib", "1")
    async with team.session() as session:
        filling = await session.run("head -c 2000000 /dev/zero > big", "sh")
        refused = await session.run("print(1)")

    assert (filling.status, refused.status) == ("finished", "error")
    assert "Trying again will not help" in refused.output
    (tmp_path / "in.txt").write_text("more")
    with pytest.raises(MayrunError, match="its limit is 1 MiB"):
        await team.session(inputs=tmp_path / "in.txt").__aenter__()


@pytest.mark.slow
async def test_an_agent_waits_for_room_and_says_so_once(team, caplog):
    token_command(team, "limit", "analysts", "--open-requests", "1")
    caplog.set_level("INFO", "httpx")
    async with team.session() as one, team.session() as other:
        first = asyncio.create_task(one.run("import socket"))
        await team.request_that_is("pending")
        second = asyncio.create_task(other.run("print('my turn')"))
        await eventually(lambda: caplog.text.count("429 Too Many") >= 2)

        await team.reject_next()

        assert ((await first).status, (await second).output) == ("rejected", "my turn\n")
    assert caplog.text.count("their turn. Waiting.") == 1


@pytest.mark.slow
async def test_at_one_call_a_minute_an_approval_is_still_used(team, caplog):
    team.use_policy("review-all")
    async with team.session() as session:
        token_command(team, "limit", "analysts", "--calls-a-minute", "1")
        waiting = asyncio.create_task(session.run("print('ran')"))
        await eventually(team.statuses, 90)
        await eventually(lambda: "minute. Waiting." in caplog.text.partition("a reviewer")[2])

        await team.approve_next()

        assert (await waiting).output == "ran\n"
