"""One team's `print`, alone and beside another team's heavy work."""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from multiprocessing.synchronize import Event
from pathlib import Path

from approvals import limits
from benchmarks.figures import cpu_seconds, default_console, median_and_p95, peak_memory
from benchmarks.policy.timing import program
from benchmarks.scale import Row
from mayrun import Console, Session
from sandbox.blocks import Language
from tests.rig.team import Team

LARGE_REQUESTS = 6
BUSY_SESSIONS = 8
FILES = 9_000
PRINTS = 60
BUSY_SECONDS = 6
# Between two prints, so that the timed team is no load of its own.
PAUSE = 0.03

# It is given the client, an event to set when its work begins, and one that asks it to stop.
Load = Callable[[Console, Event, Event], Awaitable[None]]


def code_of(size: int) -> str:
    """Ordinary pandas that is analysed to its end, and that stops at once when it is run."""
    text = "raise SystemExit\n" + program(Language.PYTHON, size // 25).code
    return text[: text.rindex("\ndef ", 0, size)]


async def large_requests(client: Console, begun: Event, _: Event) -> None:
    code = code_of(limits.CODE_BYTES)
    async with AsyncExitStack() as stack:
        sessions = [
            await stack.enter_async_context(client.session("Large")) for _ in range(LARGE_REQUESTS)
        ]
        begun.set()
        for result in await asyncio.gather(*(session.run(code) for session in sessions)):
            assert result.status == "finished", result


async def busy_sessions(client: Console, begun: Event, stop: Event) -> None:
    async def keep_busy(session: Session) -> None:
        while not stop.is_set():
            result = await session.run(f"open('out.txt', 'w').write('{time.time()}')")
            assert result.exit_code == 0, result

    with tempfile.TemporaryDirectory() as scratch:
        for number in range(FILES):
            (folder := Path(scratch, "data", str(number // 100))).mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.txt").write_text(str(number % 100))
        async with AsyncExitStack() as stack:
            sessions = []
            for _ in range(BUSY_SESSIONS):
                opening = client.session("Busy", inputs=[Path(scratch, "data")])
                sessions.append(await stack.enter_async_context(opening))
                await sessions[-1].run("print(1)")
            begun.set()
            await asyncio.gather(*map(keep_busy, sessions))


def _carry(load: Load, url: str, token: str, begun: Event, stop: Event) -> None:
    asyncio.run(load(Console(url, token), begun, stop))


async def _prints(session: Session, goes_on: Callable[[int], bool]) -> list[float]:
    seconds: list[float] = []
    while goes_on(len(seconds)):
        started = time.perf_counter()
        assert (await session.run("print(1)")).output == "1\n"
        seconds.append(time.perf_counter() - started)
        await asyncio.sleep(PAUSE)
    return seconds


async def beside(work: str, load: Load, seconds: float) -> list[Row]:
    """The load's client has a process of its own, or the timed client would wait for it."""
    spawning = multiprocessing.get_context("spawn")
    begun, stop = spawning.Event(), spawning.Event()
    with default_console() as console, peak_memory(console) as peak:
        quiet, heavy = Team(console), Team(console)
        async with quiet.session() as session:
            await _prints(session, lambda count: count < 10)
            alone = await _prints(session, lambda count: count < PRINTS)
        other = spawning.Process(target=_carry, args=(load, console.url, heavy.token, begun, stop))
        other.start()
        try:
            async with quiet.session() as session:
                await _prints(session, lambda count: count < 10)
                while other.is_alive() and not await asyncio.to_thread(begun.wait, 1):
                    pass
                until = time.monotonic() + seconds
                loaded = await _prints(
                    session, lambda _: other.is_alive() and time.monotonic() < until
                )
        finally:
            stop.set()
            await asyncio.to_thread(other.join)
        assert other.exitcode == 0
    ratio = f"{statistics.median(loaded) / statistics.median(alone):.1f} times"
    measured = f"{median_and_p95(loaded)}, slowest {1000 * max(loaded):,.0f}"
    return [
        Row(f"Another team's `print`, beside {work}", measured, median_and_p95(alone), ratio, "2"),
        Row("The console's peak memory meanwhile", f"{peak.mb:,.0f} MB", "", "", "500 MB"),
    ]


async def ten_times_the_code() -> Row:
    costs = []
    with default_console() as console:
        async with Team(console).session() as session:
            await _prints(session, lambda count: count < 10)
            for size in limits.CODE_BYTES // 10, limits.CODE_BYTES:
                before = cpu_seconds(console)
                with peak_memory(console) as peak:
                    at_rest = peak.mb
                    assert (await session.run(code_of(size))).status == "finished"
                costs.append((cpu_seconds(console) - before, peak.mb - at_rest))
    small, large = (f"{seconds:.2f} s, {mb:.0f} MB" for seconds, mb in costs)
    ratios = " and ".join(f"{b / a:.1f}" for a, b in zip(*costs, strict=True))
    work = "The console's CPU and added memory for 1 MiB of code, against a tenth of it"
    return Row(work, large, small, f"{ratios} times", "10")


async def rows() -> list[Row]:
    return [
        *await beside("six 1 MiB requests", large_requests, float("inf")),
        *await beside("8 busy sessions of 9,000 files", busy_sessions, BUSY_SECONDS),
        await ten_times_the_code(),
    ]
