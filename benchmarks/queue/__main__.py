import asyncio
import logging
import resource
import statistics
import time

import click
import httpx

from benchmarks.figures import cpu_seconds, default_console, status_of
from benchmarks.queue.crowd import Crowd
from benchmarks.queue.reviewer import latencies
from mayrun._connection import PING_SECONDS
from tests.rig.team import Team
from tests.rig.waiting import eventually

OTHER_REVIEWERS = 49
# About ten seconds of them, so that one busy moment does not set the median.
PAGE_LOADS = 101
IDLE_SECONDS = 2 * PING_SECONDS


def row(measure: str, result: str) -> None:
    print(f"| {measure} | {result} |", flush=True)


async def reviewing(team: Team, crowd: Crowd, rounds: int) -> None:
    await crowd.open_queues(OTHER_REVIEWERS)
    shown, resumed = await latencies(team, rounds)
    await crowd.close_queues()
    waiting = f", {len(crowd.agents):,} agents waiting" if crowd.agents else ""
    row(f"Submit to showing in the browser{waiting}", shown)
    row(f"Approve clicked to the agent resuming{waiting}", resumed)


async def pages(team: Team, crowd: Crowd) -> None:
    person = team.reviewer
    paths = {"queue": "/", "request": f"/requests/{await team.request_that_is('pending')}/"}
    cookies = {person.cookie_name: person.cookie}
    async with httpx.AsyncClient(base_url=person.site, cookies=cookies) as browser:
        for name, path in paths.items():
            answers = [(await browser.get(path)).raise_for_status() for _ in range(PAGE_LOADS)]
            median = 1000 * statistics.median(each.elapsed.total_seconds() for each in answers)
            queries = team.console.operate("queries_for", path, person.cookie)
            row(
                f"The {name} page, {len(crowd.agents):,} pending",
                f"{median:.0f} ms, {queries} queries",
            )


async def idle_cost(team: Team, crowd: Crowd) -> None:
    console = team.console
    indexed = (
        "SELECT (SELECT MAX(number) FROM approvals_event) = indexed FROM approvals_searchprogress"
    )
    await eventually(lambda: console.query(indexed)[0][0], seconds=300)
    used, started = cpu_seconds(console), time.monotonic()
    await asyncio.sleep(IDLE_SECONDS)
    share = (cpu_seconds(console) - used) / (time.monotonic() - started)
    memory = status_of(console, "VmRSS") * 1024 / 1e6
    row(
        f"The console, {len(crowd.agents):,} agents waiting",
        f"{memory:.0f} MB, {share:.1%} of a core",
    )


async def measure(agents: int, rounds: int) -> None:
    print("| Measure | Result |\n| --- | --- |")
    with default_console() as console:
        team = Team(console)
        team.set_policy("expiry_seconds = 7200")
        crowd = Crowd(team)
        await reviewing(team, crowd, rounds)
        for size in (agents // 10, agents):
            await crowd.grow_to(size)
            await pages(team, crowd)
        await idle_cost(team, crowd)
        await reviewing(team, crowd, rounds)
        await crowd.leave()


@click.command()
@click.option("--agents", default=5000, show_default=True)
@click.option("--rounds", default=30, show_default=True)
def main(agents: int, rounds: int) -> None:
    logging.getLogger("mayrun").setLevel(logging.ERROR)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(measure(agents, rounds))


main()
