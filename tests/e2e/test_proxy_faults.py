import asyncio
import time
from collections import Counter

import pytest

from mayrun import Console, _gateway
from tests.rig.proxy import DROP, Proxy
from tests.rig.team import Team
from tests.rig.waiting import eventually

FAULTS = ["502 Bad Gateway", "503 Service Unavailable", "504 Gateway Timeout", DROP]


@pytest.fixture
async def proxy(console):
    async with Proxy(console).serving() as proxy:
        yield proxy


async def test_every_answer_is_lost_in_every_way_and_the_code_runs_once(console, proxy, tmp_path):
    team, tries = Team(console, "allow-all"), Counter()
    (tmp_path / "log.txt").write_text("before\n")

    def fault(line):
        tries[line] += 1
        polls = line.startswith("GET") and not line.endswith("/files")
        faults = FAULTS[:1] if polls else FAULTS
        return faults[tries[line] - 1] if tries[line] <= len(faults) else None

    proxy.fault, proxy.delivers = fault, True
    async with Console(proxy.url, team.token).session("Flaky", work_dir=tmp_path) as session:
        result = await session.run("echo ran >> log.txt", "sh")

    assert result.status == "finished"
    assert (tmp_path / "log.txt").read_text() == "before\nran\n"
    kinds = Counter(line["event"]["kind"] for line in team.events())
    for kind in ("session.opened", "request.submitted", "execution.started", "session.ended"):
        assert kinds[kind] == 1


async def test_opening_waits_for_a_console_whose_proxy_answers(team, proxy, monkeypatch):
    monkeypatch.setattr(_gateway, "OPENING_PATIENCE", 0)
    proxy.fault = lambda line: FAULTS[0] if len(proxy.calls) < 3 else None

    async with Console(proxy.url, team.token).session("Early") as session:
        assert session.url


async def test_a_proxys_own_429_is_waited_out(team, proxy, caplog):
    proxy.fault = lambda line: None if proxy.calls[1:] else "429 Slow down\r\nRetry-After: 1"
    began = time.monotonic()

    async with Console(proxy.url, team.token).session("Paced"):
        assert time.monotonic() - began >= 1
    assert caplog.text.count("limits the calls. Waiting.") == 1


@pytest.mark.parametrize(("asked", "patience"), [(1, 30), (86400, 1)])
async def test_a_503s_retry_after_is_kept_within_the_clients_patience(team, proxy, asked, patience):
    proxy.fault = lambda line: None if proxy.calls[1:] else f"503 Away\r\nRetry-After: {asked}"
    began = time.monotonic()

    async with Console(proxy.url, team.token, reconnect_timeout=patience).session("Paced"):
        assert time.monotonic() - began >= 1


async def test_a_refusal_after_a_lost_answer_does_not_claim_that_nothing_ran(console, proxy):
    team = Team(console, "allow-all")

    def fault(line):
        if line.endswith("/requests"):
            if proxy.calls.count(line) == 1:
                return DROP
            console.succeed("token", "revoke", "analysts", "--team", team.name)
        return None

    proxy.fault, proxy.delivers = fault, True
    async with Console(proxy.url, team.token).session("Cut off") as session:
        assert (await session.run("true", "sh")).status == "unknown"


@pytest.mark.slow
async def test_a_waiting_agent_rides_out_a_restart_behind_a_proxy(own_console):
    team = Team(own_console().start(), "review-all")
    async with (
        Proxy(team.console).serving() as proxy,
        Console(proxy.url, team.token).session("Patient") as session,
    ):
        waiting = asyncio.create_task(session.run("print('ran')"))
        await eventually(lambda: proxy.calls[-1].endswith("/watch"))

        await asyncio.to_thread(team.console.kill)
        await asyncio.to_thread(team.console.start)
        await team.approve_next()

        assert (await waiting).output == "ran\n"
    assert team.times_started() == 1
