"""A run that writes one small file, beside thousands of others."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import cpu_seconds, default_console, memory_mb, peak_memory
from benchmarks.scale import Row
from benchmarks.scale.runs import indexed
from mayrun import Session
from tests.rig.console import LiveConsole
from tests.rig.team import Team

FILES = 9_000
RUNS = 30

_MAKES_NESTED = """
import os
for number in range({count}):
    os.makedirs(f"year{{number % 10}}/day{{number % 300}}", exist_ok=True)
    with open(f"year{{number % 10}}/day{{number % 300}}/{{number}}.csv", "w") as file:
        file.write(f"id,amount\\n{{number}},1\\n")
"""


class Cost(NamedTuple):
    cpu_ms: float
    stored_kib: float
    client_ms: float


def fill(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.csv").write_text(f"id,{folder.name}\n{number},1\n")
    return folder


def stored_bytes(console: LiveConsole) -> int:
    """The database's pages in use, and the disk's blocks under the stored files."""
    if console.database_url:
        ((database,),) = console.query("SELECT pg_database_size(current_database())")
    else:
        ((database,),) = console.query(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
    files = (console.data / "files").rglob("*")
    return int(database) + sum(path.stat().st_blocks * 512 for path in files)


async def run(session: Session, code: str) -> None:
    result = await session.run(code)
    assert result.exit_code == 0, result.output


async def write_one(session: Session) -> None:
    mark = time.time_ns()
    await run(session, f"open('note-{mark}.txt', 'w').write('{mark}')")


async def cost_of(console: LiveConsole, session: Session) -> Cost:
    """Of one run and its indexing, and of no indexing that was still to be done."""
    await write_one(session)
    await indexed(console)
    stored, cpu, client = stored_bytes(console), cpu_seconds(console), time.process_time()
    for _ in range(RUNS):
        await write_one(session)
    client = time.process_time() - client
    await indexed(console)
    cpu, stored = cpu_seconds(console) - cpu, stored_bytes(console) - stored
    return Cost(1000 * cpu / RUNS, stored / 1024 / RUNS, 1000 * client / RUNS)


async def opening(console: LiveConsole, team: Team, folder: Path) -> tuple[float, float]:
    """The console's CPU seconds, and the MB that it grows by, to take a folder and run once."""
    cpu, memory = cpu_seconds(console), memory_mb(console)
    with peak_memory(console) as peak:
        async with team.session(work_dir=folder) as session:
            await write_one(session)
        await indexed(console)
    return cpu_seconds(console) - cpu, peak.mb - memory


async def rows() -> list[Row]:
    with default_console() as console, tempfile.TemporaryDirectory() as scratch:
        team, top = Team(console), Path(scratch)
        await opening(console, team, fill(top / "warm", 90))
        few = await opening(console, team, fill(top / "few", FILES // 10))
        many = await opening(console, team, fill(top / "many", FILES))
        async with (
            team.session(work_dir=fill(top / "empty", 0)) as empty,
            team.session(work_dir=top / "many") as uploads,
            team.session() as own,
        ):
            await run(own, _MAKES_NESTED.format(count=FILES))
            base, *beside = [await cost_of(console, each) for each in (empty, uploads, own)]
    found = []
    places = [f"{FILES:,} uploads in one folder", f"{FILES:,} of its own in 310 folders"]
    for place, cost in zip(places, beside, strict=True):
        found += [
            Row(
                f"A run that writes one small file beside {place}: the console's CPU",
                f"{cost.cpu_ms:.0f} ms",
                f"{base.cpu_ms:.0f} ms in an empty workspace",
                f"{cost.cpu_ms / base.cpu_ms:.1f} times",
                "2 times",
            ),
            Row(
                "The same: stored, in the database and as files",
                f"{cost.stored_kib:.0f} KiB",
                f"{base.stored_kib:.0f} KiB in an empty workspace",
                f"{cost.stored_kib:.0f} KiB",
                "50 KiB",
            ),
        ]
    return [
        *found,
        Row(
            f"The client's CPU for that run, with {FILES:,} files in `work_dir`",
            f"{beside[0].client_ms:.0f} ms",
            f"{base.client_ms:.0f} ms with none",
            f"{1000 * (beside[0].client_ms - base.client_ms) / FILES:.0f} µs a file",
            "None",
        ),
        Row(
            f"Taking {FILES:,} files and running once: the console's CPU, and its growth",
            f"{many[0]:.1f} s, {many[1]:.0f} MB",
            f"{few[0]:.1f} s, {few[1]:.0f} MB for {FILES // 10:,}",
            f"{many[0] / few[0]:.1f} times, {many[1] / max(few[1], 1):.1f} times",
            "10 times",
        ),
    ]
