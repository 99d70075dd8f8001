"""What long code costs the console that shows it, and the reviewer's browser."""

import asyncio
import shutil
import statistics
import time
import uuid
from collections.abc import Sequence

import httpx
from playwright.async_api import Browser, async_playwright

from benchmarks.figures import cpu_seconds, default_console, median_and_p95, p95, peak_memory
from benchmarks.scale import Row
from tests.rig.team import Team
from tests.rig.waiting import eventually

LINE = 'total = round(sum(row["net"] for row in rows), 2)\n'
FLAGGED = "import socket\nrows = []\n"
# Code of the first size is coloured, and the second is near the most that a request can hold.
COLOURED_LINES, PLAIN_LINES = 3_900, 20_000
SAMPLES = 2
LOADS_AGAIN = 10
SETTLING_SECONDS = 0.5
REASON = "Please leave the network out of this."
_READY = """async () => {
  while (!document.querySelector("#connection.good")) await new Promise((go) => setTimeout(go, 50));
  document.getElementById("reason").focus();
}"""
_NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


async def rows() -> list[Row]:
    with default_console() as console:
        team, other = Team(console), Team(console)
        team.set_policy("expiry_seconds = 7200")
        short = await _submitted(other, [FLAGGED])
        await _load(other, short)
        return [
            *await _blocks(team, COLOURED_LINES),
            *await _blocks(team, PLAIN_LINES),
            await _beside_six_loads(team, other, short),
            *await _long_code(team, other, short),
        ]


async def _blocks(team: Team, lines: int) -> list[Row]:
    first, again = {}, {}
    for blocks in (1, 100):
        paths = [await _submitted(team, _program(lines, blocks)) for _ in range(SAMPLES)]
        first[blocks] = await _cpu_of_loads(team, paths)
        again[blocks] = await _cpu_of_loads(team, paths[:1] * LOADS_AGAIN)
    return [
        Row(
            f"The page of {lines:,} lines in 100 blocks, {load}",
            f"{1000 * cpu[100]:.0f} ms of CPU",
            f"{1000 * cpu[1]:.0f} ms in one block",
            f"{cpu[100] / cpu[1]:.1f} times",
            "3 times",
        )
        for load, cpu in (("first load", first), ("loaded again", again))
    ]


async def _beside_six_loads(team: Team, other: Team, short: str) -> Row:
    alone = [await _load(other, short) for _ in range(20)]
    beside = []
    for lines in (COLOURED_LINES, PLAIN_LINES):
        path = await _submitted(team, _program(lines, 100))
        await _settled(team)
        loads = asyncio.gather(*(_load(team, path) for _ in range(6)))
        while not loads.done():
            beside.append(await _load(other, short))
        await loads
    return Row(
        "Another team's page, beside six first loads of 100 blocks",
        f"{median_and_p95(beside)}, slowest {1000 * max(beside):.0f}",
        f"{median_and_p95(alone)} alone",
        f"{p95(beside) / p95(alone):.1f} times at p95",
        "Never a stall",
    )


async def _long_code(team: Team, other: Team, short: str) -> list[Row]:
    cpu, memory = {}, {}
    for lines in (10_000, 100_000):
        # The comment is too long to colour, so that both sizes take the same path.
        path = await _submitted(team, [f"{FLAGGED}# {'-' * 2_000}\n" + "total = 1\n" * (lines - 3)])
        with peak_memory(team.console) as peak:
            cpu[lines] = await _cpu_of_loads(team, [path])
        memory[lines] = peak.mb
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        few, many = await _typing(browser, other, short), await _typing(browser, team, path)
        await browser.close()
    return [
        Row(
            "The page of 100,000 lines, first load",
            f"{1000 * cpu[100_000]:.0f} ms of CPU, {memory[100_000]:.0f} MB",
            f"{1000 * cpu[10_000]:.0f} ms, {memory[10_000]:.0f} MB for 10,000",
            f"{cpu[100_000] / cpu[10_000]:.1f} and {memory[100_000] / memory[10_000]:.1f} times",
            "10 times",
        ),
        Row(
            "Typing a reason beside 100,000 lines, from a key to its frame",
            f"{1000 * many[0]:.0f} ms, {1000 * many[1]:.1f} of CPU",
            f"{1000 * few[0]:.0f} ms, {1000 * few[1]:.1f} of CPU beside 2 lines",
            f"{many[0] / few[0]:.1f} times",
            "As for a short request",
        ),
    ]


async def _typing(browser: Browser, team: Team, path: str) -> tuple[float, float]:
    """For each key, the median time and the mean CPU time of the page's thread."""
    person, page = team.reviewer, await browser.new_page()
    cookie = {"name": person.cookie_name, "value": person.cookie, "url": person.site}
    await page.context.add_cookies([cookie])  # type: ignore[list-item]
    page.set_default_timeout(120_000)
    await page.goto(person.site + path)
    # A locator would visit every element, and leave the page's collector work to do at each key.
    await page.evaluate(_READY)
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Performance.enable")

    async def cpu() -> float:
        metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
        return next(float(each["value"]) for each in metrics if each["name"] == "ThreadTime")

    async def press(key: str) -> float:
        started = time.perf_counter()
        await page.keyboard.type(key)
        await page.evaluate(_NEXT_FRAME)
        return time.perf_counter() - started

    for key in "No. ":
        await press(key)
    used = await cpu()
    seconds = [await press(key) for key in REASON]
    used = await cpu() - used
    await page.close()
    return statistics.median(seconds), used / len(REASON)


def _program(lines: int, blocks: int) -> list[str]:
    """No two are the same, so that none has been rendered before."""
    first, *rest = [LINE * (lines // blocks)] * blocks
    return [f"{FLAGGED}# {uuid.uuid4()}\n{first}", *rest]


async def _submitted(team: Team, codes: Sequence[str]) -> str:
    async with team.api() as api:
        session = await api.post("/sessions", json={"key": uuid.uuid4().hex, "title": "Long"})
        body = {"key": "first", "blocks": [{"language": "python", "code": code} for code in codes]}
        answer = await api.post(f"/sessions/{session.json()['id']}/requests", json=body, timeout=90)
    request_id = uuid.UUID(answer.raise_for_status().json()["id"])
    await eventually(lambda: team.requests()[request_id] == "pending", seconds=90)
    return f"/requests/{request_id}/"


async def _load(team: Team, path: str) -> float:
    answer: httpx.Response = await team.reviewer.get(path)
    return answer.raise_for_status().elapsed.total_seconds()


async def _cpu_of_loads(team: Team, paths: Sequence[str]) -> float:
    await _settled(team)
    used = cpu_seconds(team.console)
    for path in paths:
        await _load(team, path)
    return (cpu_seconds(team.console) - used) / len(paths)


async def _settled(team: Team) -> None:
    """Indexing new code takes CPU time too."""
    last = cpu_seconds(team.console)
    while True:
        await asyncio.sleep(SETTLING_SECONDS)
        if (now := cpu_seconds(team.console)) - last < SETTLING_SECONDS / 10:
            return
        last = now
