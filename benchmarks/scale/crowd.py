"""More busy sessions than sandboxes."""

import asyncio
import time
from contextlib import AsyncExitStack

from benchmarks.figures import default_console
from benchmarks.scale import Row
from mayrun import Session
from tests.rig.team import Team

SANDBOXES, MORE = 16, 20
SECONDS = 30


async def keep_busy(session: Session, until: float) -> list[float]:
    """How long each of its runs took."""
    took = []
    while (started := time.monotonic()) < until:
        result = await session.run('print("hi")')
        assert result.output == "hi\n", result.output
        took.append(time.monotonic() - started)
    return took


async def crowd_of(sessions: list[Session]) -> tuple[float, list[list[float]]]:
    """Runs a second, and each session's times."""
    until = time.monotonic() + SECONDS
    times = await asyncio.gather(*(keep_busy(each, until) for each in sessions))
    # Each session's last run ends after the time is up, when the crowd has thinned.
    return sum(len(each) - 1 for each in times) / SECONDS, times


async def rows() -> list[Row]:
    with default_console() as console:
        team = Team(console)
        async with AsyncExitStack() as stack:
            sessions = [await stack.enter_async_context(team.session()) for _ in range(MORE)]
            for session in sessions[:SANDBOXES]:
                await session.run('print("hi")')
            fitting, _ = await crowd_of(sessions[:SANDBOXES])
            crowded, times = await crowd_of(sessions)
    counts = sorted(map(len, times))
    return [
        Row(
            f"{MORE} busy sessions on {SANDBOXES} sandboxes",
            f"{crowded:.0f} runs a second",
            f"{fitting:.0f}, with {SANDBOXES} sessions",
            f"{crowded / fitting:.0%}",
            "60%",
        ),
        Row(
            "The session that fared worst among them",
            f"{counts[0]} runs",
            f"{counts[MORE // 2]}, the median",
            f"The longest wait was {max(map(max, times)):.1f} s",
            "No one starved",
        ),
    ]
