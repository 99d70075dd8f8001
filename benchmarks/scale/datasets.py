"""A dataset of ten times the sandbox's memory: adding it, starting beside it, and aggregating it.

Set DATASET_GIB for another size. The disk needs room for a little over three times as much.
"""

import asyncio
import os
import random
import shutil
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import default_console, peak_memory
from benchmarks.scale import Row
from mayrun import Session
from sandbox.backends.docker.volumes import mark_name
from sandbox.engine import connect
from sandbox.profiles import DEFAULT_IMAGE
from tests.rig.team import Team
from tests.rig.waiting import eventually

GIB = float(os.environ.get("DATASET_GIB", "10"))
SESSIONS = 5
# One part in so many is CSV, which DuckDB reads far more slowly. The rest is Parquet.
CSV_SHARE = 5

# Only the sandbox's image has pyarrow. Each row has two random numbers, so nothing is shared.
_WRITE_PARQUET = """
import numpy, pyarrow, pyarrow.parquet as parquet
random, rows = numpy.random.default_rng({size}), 1_000_000
schema = pyarrow.schema([("id", "int64"), ("shop", "int32"), ("amount", "float64")])
options = dict(compression="none", use_dictionary=False)
with parquet.ParquetWriter("/out/sales.parquet", schema, **options) as file:
    for _ in range(groups := round({size} / (20 * rows))):
        shops = random.integers(1000, size=rows, dtype="int32")
        columns = [random.integers(2**62, size=rows), shops, random.random(rows)]
        file.write_table(pyarrow.table(columns, schema=schema))
print(groups * rows)
"""
# Every column, so that every byte is read.
_AGGREGATE = """
import duckdb
shops = duckdb.sql(
    "SELECT count(*), max(id), sum(amount) FROM 'datasets/{name}/sales.{kind}' GROUP BY shop"
).fetchall()
print(sum(count for count, _, _ in shops), "rows")
"""


class Cost(NamedTuple):
    adding: float
    copying: float
    starting: float
    starting_empty: float
    parquet: float
    csv: float
    console_mb: float


def write_csv(path: Path, size: int) -> int:
    """Gives the number of rows. Each block's ids differ, so that no two chunks are the same."""
    numbers, lines = random.Random(size), 50_000
    block = "".join(
        f"@{line:05}-{numbers.getrandbits(128):032x},{line % 1000},{numbers.random() * 99:.2f}\n"
        for line in range(lines)
    ).encode()
    with path.open("wb") as file:
        file.write(b"id,shop,amount\n")
        for number in range(blocks := size // len(block)):
            file.write(block.replace(b"@", b"%d-" % number))
    return blocks * lines


def write_parquet(folder: Path, size: int) -> int:
    with closing(connect(timeout=600)) as engine:
        printed = engine.containers.run(
            DEFAULT_IMAGE,
            ["python3", "-c", _WRITE_PARQUET.format(size=size)],
            user=os.getuid(),
            volumes=[f"{folder}:/out"],
            network_mode="none",
            remove=True,
        )
    return int(printed)


async def seconds_to_run(session: Session, code: str, expected: str) -> float:
    start = time.perf_counter()
    result = await session.run(code)
    assert result.output.strip() == expected, result.output
    return time.perf_counter() - start


async def seconds_to_start(team: Team, datasets: list[str]) -> float:
    # Until the last sandbox is gone and the warm ones have loaded their libraries.
    await asyncio.sleep(2)
    start = time.perf_counter()
    async with team.session(datasets=datasets) as session:
        await seconds_to_run(session, "print(1)", "1")
        return time.perf_counter() - start


async def cost_of(gib: float) -> Cost:
    size, name = int(gib * 2**30), "sales"
    with (
        default_console() as console,
        tempfile.TemporaryDirectory(dir=console.data.parent) as scratch,
    ):
        (folder := Path(scratch, name)).mkdir()
        parquet_rows, csv_rows = await asyncio.gather(
            asyncio.to_thread(write_parquet, folder, size - size // CSV_SHARE),
            asyncio.to_thread(write_csv, folder / "sales.csv", size // CSV_SHARE),
        )
        team = Team(console)
        await seconds_to_start(team, [])
        with peak_memory(console) as peak:
            start = time.perf_counter()
            console.succeed("dataset", "add", name, folder, "--team", team.name)
            added = time.perf_counter()
            shutil.rmtree(folder)
            ((version,),) = console.query("SELECT sha256 FROM approvals_datasetversion")
            mark = mark_name(console.id, version)
            await eventually(lambda: any(each.name == mark for each in console.volumes()), 1800)
            copied = time.perf_counter()

            async with team.session(datasets=[name], timeout=600) as session:
                parquet, csv = [
                    await seconds_to_run(
                        session, _AGGREGATE.format(name=name, kind=kind), f"{count} rows"
                    )
                    for kind, count in (("parquet", parquet_rows), ("csv", csv_rows))
                ]
            starts = [
                (await seconds_to_start(team, [name]), await seconds_to_start(team, []))
                for _ in range(SESSIONS)
            ]
    starting, empty = map(statistics.median, zip(*starts, strict=True))
    return Cost(added - start, copied - added, starting, empty, parquet, csv, peak.mb)


async def rows() -> list[Row]:
    small, large = await cost_of(GIB / 10), await cost_of(GIB)
    size, tenth, csv_gib = f"{GIB:g} GiB", f"{GIB / 10:g} GiB", GIB / CSV_SHARE

    def against_a_tenth(work: str, field: str, target: str = "10 times") -> Row:
        mine, other = getattr(large, field), getattr(small, field)
        return Row(
            work, f"{mine:.1f} s", f"{other:.1f} s for {tenth}", f"{mine / other:.1f} times", target
        )

    ends = "10 times, under the default memory limit"
    return [
        against_a_tenth(f"Adding a dataset of {size}", "adding"),
        against_a_tenth("Copying it to Docker, once", "copying"),
        Row(
            "A second session with it, to its first result",
            f"{large.starting:.2f} s",
            f"{large.starting_empty:.2f} s for an empty one",
            f"{large.starting - large.starting_empty:.2f} s more",
            "1 s more",
        ),
        against_a_tenth(
            f"DuckDB's group-by on its {GIB - csv_gib:g} GiB of Parquet", "parquet", ends
        ),
        against_a_tenth(f"The same on its {csv_gib:g} GiB of CSV", "csv", ends),
        Row(
            "The console's peak memory through all that",
            f"{large.console_mb:.0f} MB",
            f"{small.console_mb:.0f} MB for {tenth}",
            f"{large.console_mb / small.console_mb:.1f} times",
            "10 times",
        ),
    ]
