"""Whether a console grows over many runs in a row. Linux only."""

import asyncio
import time
from pathlib import Path

import click

from benchmarks.figures import default_console, status_of
from tests.rig.team import Team

RUNS_A_SESSION = 250
ROWS = 5


async def measure(runs: int) -> None:
    print("| Runs | Memory | Threads | Descriptors | A run |\n" + "| --- " * 5 + "|")
    with default_console() as console:
        team = Team(console)
        for row in range(1, ROWS + 1):
            started = time.perf_counter()
            for first in range(0, runs // ROWS, RUNS_A_SESSION):
                async with team.session() as session:
                    for number in range(first, min(first + RUNS_A_SESSION, runs // ROWS)):
                        assert (await session.run(f"print({number})")).output == f"{number}\n"
            each = 1000 * (time.perf_counter() - started) / (runs // ROWS)
            await asyncio.sleep(2)  # The last sandbox is being removed.
            descriptors = len(list(Path(f"/proc/{console.process.pid}/fd").iterdir()))  # noqa: ASYNC240
            memory, threads = status_of(console, "VmRSS") / 1024, status_of(console, "Threads")
            cells = f"{memory:.0f} MiB | {threads} | {descriptors} | {each:.0f} ms"
            print(f"| {row * runs // ROWS:,} | {cells} |", flush=True)


@click.command()
@click.option("--runs", default=10_000, show_default=True)
def main(runs: int) -> None:
    asyncio.run(measure(runs))


main()
