"""What the benchmarks of a running console share."""

import os
import re
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from tests.rig.console import LiveConsole


@contextmanager
def default_console(**environment: str) -> Iterator[LiveConsole]:
    """On the checkout's disk, since /tmp may be memory, where a commit costs nothing."""
    with (
        tempfile.TemporaryDirectory(dir=Path.cwd(), prefix=".bench-") as scratch,
        closing(LiveConsole(Path(scratch), **environment).start()) as console,
    ):
        yield console


def p95(seconds: Sequence[float]) -> float:
    return statistics.quantiles(seconds, n=20, method="inclusive")[-1]


def median_and_p95(seconds: Sequence[float]) -> str:
    return f"{1000 * statistics.median(seconds):,.0f} ms, p95 {1000 * p95(seconds):,.0f}"


def status_of(console: LiveConsole, field: str) -> int:
    """A number from /proc, such as Threads, or VmRSS in KiB."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{console.process.pid}/status").read_text())
    assert found
    return int(found[1])


def cpu_seconds(console: LiveConsole) -> float:
    fields = Path(f"/proc/{console.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
