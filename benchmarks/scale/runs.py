"""A session that runs as often as it may, and many sessions that are open at once."""

import asyncio
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import cpu_seconds, default_console, peak_memory
from benchmarks.scale import Row
from mayrun import Session
from tests.rig.console import LiveConsole
from tests.rig.team import Team
from tests.rig.waiting import eventually

# The default of MAYRUN_MAX_RUNS.
RUNS = 500
SESSIONS = 100
TEN_TIMES = "10 times"


class Cost(NamedTuple):
    seconds: list[float]
    cpu: float
    peak_mb: float


async def write_one(session: Session) -> float:
    mark, started = time.time_ns(), time.perf_counter()
    result = await session.run(f"open('note-{mark}.txt', 'w').write('{mark}')")
    assert result.exit_code == 0, result.output
    return time.perf_counter() - started


async def cost_of(console: LiveConsole, sessions: list[Session]) -> Cost:
    """Of a run in each, one after another, and of indexing them."""
    await indexed(console)
    cpu = cpu_seconds(console)
    with peak_memory(console) as peak:
        seconds = [await write_one(session) for session in sessions]
        await indexed(console)
    return Cost(seconds, cpu_seconds(console) - cpu, peak.mb)


async def indexed(console: LiveConsole) -> None:
    ((last,),) = console.query("SELECT MAX(number) FROM approvals_event")
    await eventually(
        lambda: console.query("SELECT 1 FROM approvals_searchprogress WHERE indexed >= ?", last)
    )


async def long_session(console: LiveConsole, team: Team, folder: Path) -> list[Row]:
    few = RUNS // 10
    async with team.session(work_dir=folder) as session:
        first, between, last = [
            await cost_of(console, [session] * count) for count in (few, RUNS - 2 * few, few)
        ]
    began, ended = (1000 * statistics.median(each.seconds) for each in (first, last))
    total = sum(sum(each.seconds) for each in (first, between, last))
    peak = max(each.peak_mb for each in (first, between, last))
    return [
        Row(
            f"The last {few} of a session's {RUNS} runs, each of which writes a file: median time",
            f"{ended:.0f} ms",
            f"{began:.0f} ms for the first {few}",
            f"{ended / began:.2f} times",
            "Level",
        ),
        Row(
            "The same: the console's CPU for each, with indexing",
            f"{1000 * last.cpu / few:.0f} ms",
            f"{1000 * first.cpu / few:.0f} ms",
            f"{last.cpu / first.cpu:.2f} times",
            "Level",
        ),
        Row(
            f"All {RUNS} runs: time, and the console's peak memory",
            f"{total:.1f} s, {peak:.0f} MB",
            f"{sum(first.seconds):.1f} s, {first.peak_mb:.0f} MB for {few}",
            f"{total / sum(first.seconds):.1f} and {peak / first.peak_mb:.1f} times",
            TEN_TIMES,
        ),
    ]


async def open_sessions(console: LiveConsole, team: Team, count: int) -> Cost:
    async with AsyncExitStack() as stack:
        sessions = [await stack.enter_async_context(team.session()) for _ in range(count)]
        return await cost_of(console, sessions)


async def rows() -> list[Row]:
    with default_console() as console, tempfile.TemporaryDirectory() as scratch:
        team = Team(console)
        async with team.session() as warming:
            await cost_of(console, [warming] * 10)
        found = await long_session(console, team, Path(scratch))
        few = await open_sessions(console, team, SESSIONS // 10)
        # Until the last of their sandboxes is removed.
        await asyncio.sleep(1)
        many = await open_sessions(console, team, SESSIONS)
    return [
        *found,
        Row(
            f"{SESSIONS} open sessions that run once each: time, the console's CPU and peak memory",
            f"{sum(many.seconds):.1f} s, {many.cpu:.1f} s, {many.peak_mb:.0f} MB",
            f"{sum(few.seconds):.1f} s, {few.cpu:.1f} s, {few.peak_mb:.0f} MB for {SESSIONS // 10}",
            f"{sum(many.seconds) / sum(few.seconds):.1f}, {many.cpu / few.cpu:.1f} and "
            f"{many.peak_mb / few.peak_mb:.1f} times",
            TEN_TIMES,
        ),
    ]
