"""The console's /mcp, with messages made by hand where the SDK's client would not send them."""

import asyncio
import signal
from contextlib import aclosing
from pathlib import Path

import pytest
from mcp_types.methods import validate_server_result

from tests.frameworks import scene
from tests.frameworks.mcp_hosts import PING, asking, call_of, host_of, over_http, text_in, text_of
from tests.frameworks.scene import FIRST
from tests.rig.team import Team
from tests.rig.waiting import eventually

slow, frameworks = pytest.mark.slow, pytest.mark.frameworks


async def test_each_version_with_a_handshake_is_spoken(team):
    async with host_of(team) as http:
        for offered in ("2025-03-26", "2025-06-18", "2025-11-25", "2024-11-05"):
            agreed = "2025-11-25" if offered == "2024-11-05" else offered
            hello = PING | {"method": "initialize", "params": {"protocolVersion": offered}}
            assert (await http.post("/mcp", json=hello)).json()["result"][
                "protocolVersion"
            ] == agreed
            for message in (
                hello,
                PING,
                PING | {"method": "tools/list"},
                call_of("wait_for_result"),
            ):
                answer = await http.post(
                    "/mcp", json=message, headers={"MCP-Protocol-Version": agreed}
                )
                validate_server_result(message["method"], agreed, answer.json()["result"])
    assert scene.sessions_of(team) == []


async def test_a_wrong_call_is_refused_with_its_cause(team):
    auditors = team.console.succeed(
        "token", "create", "a", "--role", "auditor", "--team", team.name
    )
    later = {"MCP-Protocol-Version": "2026-07-28"}
    cases = [
        ({"headers": {"Authorization": "Bearer wrong"}}, 401, "token"),
        ({"headers": {"Authorization": f"Bearer {auditors}"}}, 403, "needs an agent token"),
        ({"headers": {"Origin": "http://other.example"}}, 403, "another site"),
        ({"headers": {"Origin": "null"}}, 403, "another site"),
        ({"headers": {"Origin": team.console.url}}, 200, "result"),
        ({"headers": {"MCP-Protocol-Version": "1999"}}, 400, "2026-07-28"),
        ({"headers": later}, 400, "does not match the body"),
        ({"params": {"confidental": "*"}}, 400, "confidental"),
        ({"params": {"wait": "nan"}}, 400, "wait"),
        ({"json": [PING]}, 400, "no batch"),
        ({"content": b"\xff{"}, 400, "-32700"),
        ({"content": b" " * (8 * 2**20 + 1)}, 413, "The limit is"),
        ({"json": PING | {"method": "resources/list"}}, 200, "-32601"),
        ({"json": call_of("approve")}, 200, "There is no tool"),
        ({"json": call_of("run_code", code="1"), "params": {"profile": "x"}}, 200, "may not use"),
        ({"json": call_of("run_code", code="\0")}, 200, '"isError": true'),
    ]
    async with host_of(team) as http:
        for options, status, cause in cases:
            answer = await http.post("/mcp", **{"json": PING} | options)
            assert (answer.status_code, cause in answer.text) == (status, True), answer.text
        assert (await http.get("/mcp")).status_code == 405


@slow
async def test_a_call_that_is_cancelled_with_its_stream_open_takes_no_result(team):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    other = Team(team.console)
    async with host_of(team) as http, host_of(other) as others:
        call = asyncio.create_task(http.post("/mcp", json=call_of("run_code", code=FIRST)))
        await team.request_that_is("pending")
        for name in ("wait_for_result", "withdraw_code"):
            assert text_in(await others.post("/mcp", json=call_of(name))) == "No code is waiting."

        assert (await http.post("/mcp", json=cancel)).status_code == 202

        assert text_in(await asyncio.wait_for(call, 20)).startswith("Still waiting")
        await team.approve_next()
        assert "first ran" in text_in(await http.post("/mcp", json=call_of("run_code", code=FIRST)))
    assert team.statuses() == ["finished"]


async def test_a_tokens_limits_hold_and_revoking_it_ends_a_call_that_waits(team):
    limit = "token", "limit", "analysts", "--team", team.name
    team.console.succeed(*limit, "--open-requests", "1")
    async with host_of(team) as http:
        waiting = asyncio.create_task(http.post("/mcp", json=call_of("run_code", code=FIRST)))
        await team.request_that_is("pending")
        other = call_of("run_code", code="1")
        assert "limit of 1 requests" in text_in(await http.post("/mcp", json=other))

        team.console.succeed(*limit, "--calls-a-minute", "1")
        # A new minute may begin between two calls.
        texts = [text_in(await http.post("/mcp", json=other)) for _ in range(2)]
        assert any("limit of 1 calls a minute" in text for text in texts)

        team.console.succeed("token", "revoke", "analysts", "--team", team.name)
        assert "token" in text_in(await waiting)
        assert (await http.post("/mcp", json=PING)).status_code == 401
    assert team.statuses() == ["withdrawn"]


async def test_a_confidential_session_is_neither_joined_nor_followed_without_its_globs(team):
    call = call_of("run_code", code="print(1)")
    async with team.session(key="mcp", confidential=["*.csv"]) as program, host_of(team) as http:
        joining = await http.post("/mcp", json=call)
        await program.end()
        following = await http.post("/mcp", json=call)

    assert all("the same `confidential`" in text_in(each) for each in (joining, following))
    assert (len(scene.sessions_of(team)), team.statuses()) == (1, [])


@slow
async def test_pictures_can_be_turned_off(team):
    async with over_http(team, pictures="no") as client:
        result = await asking(client, "from PIL import Image\nImage.new('L', (3, 2)).save('a.png')")

    assert "Files written: a.png" in text_of(result)
    assert {each.type for each in result.content} == {"text"}


@frameworks
async def test_calls_under_the_public_path_wait_with_no_thread_until_a_restart(own_console):
    team = Team(own_console(MAYRUN_PUBLIC_URL="http://127.0.0.1/tools/mayrun").start())
    threads = Path(f"/proc/{team.console.process.pid}/task")
    before, calls = len(list(threads.iterdir())), 80
    async with aclosing(host_of(team)) as http:
        waiting = [
            asyncio.create_task(
                http.post(f"/tools/mayrun/mcp?key={n}", json=call_of("run_code", code=FIRST))
            )
            for n in range(calls)
        ]
        await eventually(lambda: team.statuses() == ["pending"] * calls)

        assert len(list(threads.iterdir())) - before < 20
        assert not any(each.done() for each in waiting)
        answer = await http.post("/tools/mayrun/mcp?key=0&wait=1", json=call_of("wait_for_result"))
        assert f"{team.console.url}/tools/mayrun/requests/" in text_in(answer)
        misnamed = await http.post("/mcp", json=PING, headers={"Host": "other.example"})
        assert misnamed.status_code == 400

        await asyncio.to_thread(team.console.kill, signal.SIGTERM)
        assert {text_in(await each)[:13] for each in waiting} == {"Still waiting"}


@frameworks
async def test_the_example_runs_over_http(team, python_with):
    example = scene.CHECKOUT / "examples/mcp_client.py"
    async with scene.started(team, python_with("mcp"), example, "--http") as process:
        await team.approve_next()

        assert "\n42\n" in await scene.printed_by(process)
