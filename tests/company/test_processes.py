"""Several processes as one console."""

import asyncio
import json
import signal
import uuid

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.frameworks.mcp_hosts import call_of, host_of, text_in
from tests.frameworks.scene import ONCE
from tests.rig.company import METRICS_TOKEN, company
from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    async with company(tmp_path_factory.mktemp("company"), MAYRUN_LEASE_SECONDS="6") as running:
        yield running
        assert "intact" in running.console.succeed("audit", "verify")


def runner_of(running, session):
    sql = "SELECT runner_id FROM approvals_session WHERE id = ?"
    ((runner_id,),) = running.console.query(sql, id_in(session.url))
    return next(each for each in running.runners if str(runner_id) in each.announced)


async def get(web, path, **options):
    async with httpx.AsyncClient() as http:
        return await http.get(web.url + path, **options)


async def scraped(web):
    answer = await get(web, "/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }


async def test_an_agent_on_one_process_hears_a_reviewer_on_another(running):
    team, (first, second) = Team(running.console, "review-all"), running.webs
    team.reviewer.site = second.url
    await scraped(first)
    async with team.on(first).session() as session:
        waiting = asyncio.create_task(session.run("print('top', 'secret')"))
        await team.request_that_is("pending")
        pending = await scraped(first)
        await team.approve_next()
        assert (await waiting).output == "top secret\n"

    assert pending["mayrun_requests", "pending", team.name] == 1
    assert pending["mayrun_oldest_wait_seconds", team.name] > 0
    assert (pending["mayrun_runners",], pending["mayrun_web_processes",]) == (2, 2)
    after = await scraped(first)
    assert after["mayrun_decision_seconds_count", team.name] == 1
    assert after["mayrun_run_seconds_count", "finished", team.name] == 1
    assert (await get(first, "/metrics")).status_code == 401
    log = running.console.log.read_text()
    assert "execution.ended" in [json.loads(line)["message"] for line in log.splitlines()]
    assert "secret" not in log
    assert team.token not in log


async def test_a_session_stays_with_its_runner_and_moves_with_its_files_when_that_dies(running):
    async with Team(running.console, "allow-all").session() as session:
        seen = set()
        for _ in range(6):
            await session.run("echo line >> kept.txt", "sh")
            seen.add(runner_of(running, session))
        (runner,) = seen

        runner.kill()

        assert (await session.run("wc -l < kept.txt", "sh")).output == "6\n"
        assert runner_of(running, session) is not runner
        await asyncio.to_thread(runner.start)


async def test_sigterm_lets_a_run_finish_and_the_other_runner_carries_on(running):
    team = Team(running.console, "allow-all")
    async with team.session() as session:
        slow = asyncio.create_task(session.run("echo begun; sleep 2; echo done", "sh"))
        await team.output_arrives()
        runner = runner_of(running, session)

        await asyncio.to_thread(runner.kill, signal.SIGTERM)

        assert (runner.popen.returncode, (await slow).output) == (0, "begun\ndone\n")
        assert (await session.run("echo next", "sh")).output == "next\n"
        await asyncio.to_thread(runner.start)


async def test_reviews_go_on_without_redis(running):
    team = Team(running.console, "review-all")
    async with team.session() as session:
        running.redis.crash()
        try:
            waiting = asyncio.create_task(session.run("echo heard", "sh"))
            await team.approve_next()
            assert (await waiting).output == "heard\n"
            report = await get(running.webs[0], "/readyz")
            assert (report.status_code, report.json()["cache"]) == (200, False)
        finally:
            running.redis.start()


async def test_without_postgresql_a_process_is_alive_but_not_ready_and_agents_wait(running):
    web = running.webs[0]
    async with Team(running.console, "allow-all").session(reconnect_timeout=60) as session:
        running.postgresql.crash()
        try:
            waiting = asyncio.create_task(session.run("echo later", "sh"))
            assert (await get(web, "/healthz")).status_code == 200
            assert (await get(web, "/readyz")).status_code == 503
        finally:
            await asyncio.to_thread(running.postgresql.start)

        assert (await waiting).output == "later\n"

    async def is_ready():
        return (await get(web, "/readyz")).status_code == 200

    await eventually(is_ready)


def test_a_process_with_other_files_or_another_secret_is_turned_away(running, tmp_path):
    unlike = {"MAYRUN_STORAGE_URL": {"MAYRUN_DATA": str(tmp_path)}}
    unlike["MAYRUN_SECRET_KEY"] = {"MAYRUN_SECRET_KEY": uuid.uuid4().hex * 2}

    for advice, environment in unlike.items():
        with pytest.raises(AssertionError, match=f"Give all the same {advice}"):
            running.console.another_process(**environment).start()


async def test_mcp_calls_share_a_request_whichever_process_takes_them(running):
    team, (first, second) = Team(running.console, "review-all"), running.webs
    call = call_of("run_code", code=ONCE)
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    async with host_of(team.on(first)) as here, host_of(team.on(second)) as there:
        cancelled = asyncio.create_task(here.post("/mcp", json=call))
        await team.request_that_is("pending")
        await there.post("/mcp", json=cancel)
        assert text_in(await asyncio.wait_for(cancelled, 20)).startswith("Still waiting")

        await team.approve_next()
        calls = [each.post("/mcp", json=call_of("wait_for_result")) for each in (here, there)]
        answers = await asyncio.gather(*calls)
        assert all("runs: 1" in text_in(each) for each in answers)
    assert team.statuses() == ["finished"]
