"""`mayrun-mcp` in a process of its own, with the SDK's client."""

import asyncio
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.frameworks import scene
from tests.frameworks.scene import FIRST, SECOND, sessions_of
from tests.rig.waiting import eventually

COMMAND = str(Path(sys.executable).with_name("mayrun-mcp"))


def client_of(team, *arguments, mode="auto", **environment):
    environment = scene.access_of(team) | environment
    server = StdioServerParameters(command=COMMAND, args=list(arguments), env=environment)
    return Client(server, mode=mode)


def asking(client, code, on_progress=None, **arguments):
    call = client.call_tool("run_code", {"code": code, **arguments}, progress_callback=on_progress)
    return asyncio.create_task(call)


@pytest.mark.parametrize(
    ("mode", "reports"), [("auto", 1), pytest.param("legacy", 2, marks=pytest.mark.slow)]
)
async def test_a_rejection_and_a_result_come_back_with_progress_meanwhile(team, mode, reports):
    progress = []

    async def note(count, total, message):
        progress.append((count, message))

    async with client_of(team, "--title", "From a host", mode=mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["run_code"]
        assert sessions_of(team) == []
        first = asking(client, FIRST, note, explanation="I need a socket.")
        path = f"/requests/{await team.request_that_is('pending')}/"
        waiting = f"Waiting for a reviewer: {team.console.url}{path}"
        await eventually(lambda: [message for _, message in progress].count(waiting) >= reports)
        assert "I need a socket." in (await team.reviewer.get(path)).text
        second = asking(client, SECOND)
        await scene.reject_then_approve(team)
        results = [await first, await second]

    scene.assert_both_were_told(team, *(result.content[0].text for result in results))
    assert [result.is_error for result in results] == [True, False]
    assert [count for count, _ in progress] == list(range(1, len(progress) + 1))
    await eventually(lambda: sessions_of(team) == [("From a host", "ended")])


async def test_cancelling_withdraws_the_request_and_the_session_goes_on(team, tmp_path):
    (tmp_path / "out.txt").write_text("mine")
    (tmp_path / "refused").symlink_to(tmp_path.parent)
    files = "--work-dir", str(tmp_path), "--writable", "*.txt", "--exclude", "refused"

    async with client_of(team, *files) as client:
        cancelled = asking(client, FIRST)
        await team.request_that_is("pending")

        cancelled.cancel()

        await team.request_that_is("withdrawn")
        first = await asking(client, "```python\nopen('out.txt', 'w').write('kept')\n```")
        (tool,) = (await client.list_tools()).tools
        assert "out.txt" in first.content[1].text
        assert first.content[1].text in tool.description
        assert (tmp_path / "out.txt").read_text() == "kept"
        assert (await asking(client, "1", language="cobol")).is_error

        # Nor does a session that the console ended give way to a new one.
        for _ in range(5):
            await asking(client, "(")
        late = (await asking(client, "print(1)")).content[0].text
    assert "5 failed or rejected rounds" in late
    assert "restarting this MCP server" in late
    assert len(sessions_of(team)) == 1


@pytest.mark.slow
async def test_a_bad_token_is_the_tools_error(team):
    async with client_of(team, MAYRUN_TOKEN="wrong") as client:
        result = await asking(client, "print(1)")

    assert result.is_error
    assert "did not run" in result.content[0].text
    assert "token" in result.content[0].text


@pytest.mark.slow
@pytest.mark.parametrize("how", ["closed input", signal.SIGTERM, signal.SIGINT])
async def test_a_host_that_quits_leaves_nothing_waiting(team, how):
    host = {"name": "host", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": host}
    call = {"name": "run_code", "arguments": {"code": FIRST}}
    async with scene.started(team, COMMAND) as server:
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": call},
        ):
            server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        await team.request_that_is("pending")

        server.stdin.close() if how == "closed input" else server.send_signal(how)

        await asyncio.wait_for(server.wait(), 30)
    assert team.statuses() == ["withdrawn"]
    assert sessions_of(team) == [("MCP session", "ended")]


@pytest.mark.parametrize(
    ("arguments", "token", "cause"),
    [([], "", "MAYRUN_TOKEN is not set"), (["--input", "gone.csv"], "t", "does not exist")],
)
def test_a_wrong_set_up_is_named_at_the_start(console, arguments, token, cause):
    environment = {"MAYRUN_URL": console.url, "MAYRUN_TOKEN": token}

    ran = subprocess.run([COMMAND, *arguments], env=environment, capture_output=True, input=b"")

    assert (ran.returncode, ran.stdout) == (1, b"")
    assert cause in ran.stderr.decode()
    assert b"Traceback" not in ran.stderr
