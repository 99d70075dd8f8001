"""Small changes to large files, and what a token is charged for them."""

import random
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import cpu_seconds, default_console, memory_mb, peak_memory
from benchmarks.scale import Row
from benchmarks.scale.files import run, stored_bytes
from mayrun import Session
from sandbox.profiles import MIB
from tests.rig.console import LiveConsole
from tests.rig.team import Team

MB = 1_000_000
PRINTS = 50

_MAKES_NOISE = "import random\nopen('a.bin', 'wb').write(random.randbytes(50_000_000))"
_APPENDS = "open('a.bin', 'ab').write(b'more')"
_EDITS = """
data = open("a.bin", "rb").read()
open("a.bin", "wb").write(data[:25_000_000] + b"more" + data[25_000_000:])
"""
_MAKES_A_TABLE = """
with open("a.csv", "w") as file:
    for n in range(2_450_000):
        file.write(f"{n},north,{n * 7919 % 1000}.50\\n")
"""
_INSERTS = """
rows = open("a.csv").read()
open("a.csv", "w").write("id,region,amount\\n" + rows)
"""


class Cost(NamedTuple):
    stored: int
    charged: int


def totals(console: LiveConsole) -> Cost:
    ((charged,),) = console.query("SELECT SUM(stored_bytes) FROM approvals_token")
    return Cost(stored_bytes(console), int(charged))


async def cost_of(console: LiveConsole, session: Session, *programs: str) -> Cost:
    before = totals(console)
    for code in programs:
        await run(session, code)
    after = totals(console)
    return Cost(after.stored - before.stored, after.charged - before.charged)


async def taking(console: LiveConsole, team: Team, size: int) -> tuple[float, float]:
    """The console's CPU seconds, and the MB that it grows by, to take a file and run once."""
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "input.bin")).write_bytes(random.randbytes(size))
        cpu, memory = cpu_seconds(console), memory_mb(console)
        with peak_memory(console) as peak:
            async with team.session(inputs=[path]) as session:
                await run(session, "print(1)")
    return cpu_seconds(console) - cpu, peak.mb - memory


def changed(work: str, change: Cost, whole: Cost) -> Row:
    return Row(
        work,
        f"{change.stored / MIB:.2f} MiB stored, {change.charged / MIB:.2f} charged",
        f"{whole.stored / MIB:.0f} MiB for its first version",
        f"{change.stored / MIB:.2f} MiB",
        "2 MiB",
    )


async def rows() -> list[Row]:
    with default_console() as console:
        team = Team(console)
        async with team.session() as session:
            await run(session, "print(1)")
            prints = await cost_of(console, session, *(f"print({n} + 2)" for n in range(PRINTS)))
            noise, appended, edited, table, inserted = [
                await cost_of(console, session, code)
                for code in (_MAKES_NOISE, _APPENDS, _EDITS, _MAKES_A_TABLE, _INSERTS)
            ]
        small, large = await taking(console, team, 20 * MB), await taking(console, team, 200 * MB)
    return [
        changed("Appending 4 bytes to a 50 MB file", appended, noise),
        changed("Inserting 4 bytes in its middle", edited, noise),
        changed("Inserting a line at the top of a 50 MB CSV file", inserted, table),
        Row(
            "What a token is charged for a `print`",
            f"{prints.charged / PRINTS / 1024:.0f} KiB",
            f"{prints.stored / PRINTS / 1024:.0f} KiB stored, in the database and as files",
            f"{prints.charged / prints.stored:.0%}",
            "None",
        ),
        Row(
            "Taking a 200 MB input and running once: the console's CPU, and its growth",
            f"{large[0]:.1f} s, {large[1]:.0f} MB",
            f"{small[0]:.1f} s, {small[1]:.0f} MB for 20 MB",
            f"{large[0] / small[0]:.1f} times, {large[1] / max(small[1], 1):.1f} times",
            "10 times",
        ),
    ]
