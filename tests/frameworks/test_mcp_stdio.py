"""`mayrun-mcp` as a process: its end, its files, and a console that does not answer."""

import asyncio
import json
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest
from mcp import Client, StdioServerParameters

from tests.frameworks import scene
from tests.frameworks.mcp_hosts import COMMAND, asking, awaited, over_stdio, said_to, text_of
from tests.frameworks.scene import FIRST, sessions_of
from tests.rig.team import Team
from tests.rig.waiting import eventually

slow, frameworks = pytest.mark.slow, pytest.mark.frameworks


@contextmanager
def frozen(console):
    console.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        console.process.send_signal(signal.SIGCONT)


async def ask_by_hand(team, server, code):
    host = {"name": "host", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": host}
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "run_code", "arguments": {"code": code}},
        },
    ):
        server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
    await team.request_that_is("pending")


@pytest.mark.parametrize(
    "how",
    [
        pytest.param("closed input", marks=slow),
        pytest.param(signal.SIGTERM, marks=frameworks),
        pytest.param(signal.SIGINT, marks=frameworks),
    ],
)
async def test_with_no_key_a_host_that_quits_leaves_nothing_waiting(team, how):
    async with scene.started(team, COMMAND) as server:
        await ask_by_hand(team, server, FIRST)

        server.stdin.close() if how == "closed input" else server.send_signal(how)

        await asyncio.wait_for(server.wait(), 30)
    assert team.statuses() == ["withdrawn"]
    assert sessions_of(team) == [("MCP session", "ended")]


@slow
async def test_a_killed_servers_result_needs_no_code_and_reaches_work_dir(team, tmp_path):
    (tmp_path / "out.txt").write_text("mine")
    options = {"key": "k", "work_dir": tmp_path, "writable": "*.txt"}
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    async with scene.started(team, COMMAND, *arguments) as server:
        await ask_by_hand(
            team, server, f"```python\n{FIRST}\nopen('out.txt', 'w').write('new')\n```"
        )
    await team.approve_next()

    async with over_stdio(team, **options) as client:
        assert "first ran" in await awaited(client)

    assert (tmp_path / "out.txt").read_text() == "new"
    assert team.statuses() == ["finished"]


@frameworks
async def test_a_call_answers_in_time_while_the_console_is_frozen_and_loses_nothing(own_console):
    team = Team(own_console().start())
    async with over_stdio(team, wait=1) as client:
        # The session opens only after its first call has been answered.
        with frozen(team.console):
            await asking(client, scene.ONCE)
        await team.request_that_is("pending")
        assert "Packages:" in await said_to(client, scene.ONCE)

        await team.approve_next()
        with frozen(team.console):
            for code in (scene.ONCE, "print('other')"):
                began = time.monotonic()
                result = await asking(client, code)
                assert time.monotonic() - began < 1 + 5
                assert text_of(result).startswith("Still waiting")
                assert not result.is_error
        await eventually(lambda: team.statuses() == ["finished"])

        while "runs: 1" not in (text := await said_to(client, "print('other')")):
            assert "Still waiting" in text
        assert "earlier" in text


@frameworks
async def test_a_limit_on_calls_or_a_console_that_is_gone_is_no_error(own_console):
    team = Team(own_console().start())
    async with over_stdio(team, wait=1) as limited, over_stdio(team, wait=1) as unopened:
        await asking(limited, FIRST)
        limit = "token", "limit", "analysts", "--calls-a-minute", "1", "--team", team.name
        team.console.succeed(*limit)
        results = [await asking(limited, FIRST)]
        team.console.kill()
        results.append(await asking(unopened, FIRST))

    assert [(text_of(each)[:13], each.is_error) for each in results] == [
        ("Still waiting", False)
    ] * 2


@frameworks
async def test_with_no_key_a_halt_spares_another_user_of_the_token(team, tmp_path):
    async with over_stdio(team) as client:
        for _ in range(5):
            await asking(client, "(")
        assert "Let it go on" in await said_to(client, "print(1)")

    colleagues = scene.access_of(team) | {"HOME": str(tmp_path)}
    async with Client(StdioServerParameters(command=COMMAND, env=colleagues)) as client:
        assert (await said_to(client, "print(1)")).startswith("1\n")


@frameworks
async def test_a_bad_token_is_the_tools_error(team):
    team.token = "wrong"
    async with over_stdio(team) as client:
        result = await asking(client, "print(1)")

    assert result.is_error
    assert "did not run" in text_of(result)
    assert "token" in text_of(result)


@pytest.mark.parametrize(
    ("arguments", "token", "cause"),
    [
        pytest.param([], "", "MAYRUN_TOKEN is not set", marks=slow),
        pytest.param(["--input", "gone.csv"], "t", "does not exist", marks=frameworks),
        pytest.param(["--key", ""], "t", "A key is printable text", marks=frameworks),
        pytest.param(["--wait", "nan"], "t", "--wait takes from 1", marks=frameworks),
    ],
)
def test_a_wrong_set_up_is_named_at_the_start(console, arguments, token, cause):
    environment = {"MAYRUN_URL": console.url, "MAYRUN_TOKEN": token}

    ran = subprocess.run([COMMAND, *arguments], env=environment, capture_output=True, input=b"")

    assert (bool(ran.returncode), ran.stdout) == (True, b"")
    assert cause in ran.stderr.decode()
    assert b"Traceback" not in ran.stderr
