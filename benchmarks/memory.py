"""How far large files and floods of output raise a real console's memory. Linux only."""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

from tests.rig.console import LiveConsole
from tests.rig.team import Team

MIB = 1024 * 1024

Job = Callable[[Team, Path], Awaitable[None]]


async def large_input(team: Team, folder: Path) -> None:
    with (folder / "large.bin").open("wb") as large:
        large.writelines(os.urandom(MIB) for _ in range(256))
    async with team.session(inputs=[folder / "large.bin"]) as session:
        result = await session.run("wc -c < large.bin", "sh")
    assert int(result.output) == 256 * MIB


async def large_result(team: Team, folder: Path) -> None:
    async with team.session(work_dir=folder / "work") as session:
        await session.run("head -c 256M /dev/urandom > large.bin", "sh")
    assert (folder / "work/large.bin").stat().st_size == 256 * MIB


async def flood(team: Team, folder: Path) -> None:
    async with team.session() as session:
        result = await session.run("for _ in range(2**20):\n    print('x' * 1023)\nprint('end')")
    assert result.exit_code == 0
    assert "x\nend\n" in result.output


async def many_files(team: Team, folder: Path) -> None:
    (folder / "work").mkdir()
    for number in range(10_000):
        (folder / f"work/{number}").write_text(str(number))
    async with team.session(work_dir=folder / "work") as session:
        result = await session.run("for f in *; do echo >> $f; done", "sh")
    assert len(result.files) == 10_000


JOBS: dict[str, Job] = {
    "A 256 MiB input": large_input,
    "A 256 MiB result, back to `work_dir`": large_result,
    "A program that prints 1 GiB": flood,
    "10,000 files in, changed and back": many_files,
}


def mebibytes(process: Path, field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", (process / "status").read_text())
    assert found
    return int(found[1]) / 1024


async def measure(job: Job, folder: Path) -> str:
    with closing(LiveConsole(folder).start()) as console:
        team = Team(console, "allow-all")
        async with team.session() as session:
            await session.run("print('warm')")
        process = Path(f"/proc/{console.process.pid}")
        (process / "clear_refs").write_text("5")  # Resets the peak.
        before, started = mebibytes(process, "VmRSS"), time.perf_counter()
        await job(team, folder)
        seconds = time.perf_counter() - started
        return f"{mebibytes(process, 'VmHWM') - before:.0f} MiB | {seconds:.1f} s"


if __name__ == "__main__":
    print("| Job | Rise in memory | Time |\n| --- | --- | --- |")
    for name, job in JOBS.items():
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {name} | {asyncio.run(measure(job, Path(scratch)))} |")
