"""What the benchmarks of a running console share."""

import os
import re
import statistics
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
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
    """Of the console and all its descendants, living or ended."""
    ticks = 0
    for process in _family(console):
        with suppress(OSError):
            fields = (process / "stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mb(console: LiveConsole) -> float:
    """The console's resident memory, and its descendants' shares of the pages that they use."""
    kib = status_of(console, "VmRSS")
    for process in _family(console)[1:]:
        with suppress(OSError):
            if found := re.search(r"Pss:\s*(\d+)", (process / "smaps_rollup").read_text()):
                kib += int(found[1])
    return kib * 1024 / 1e6


@dataclass
class Peak:
    mb: float


@contextmanager
def peak_memory(console: LiveConsole) -> Iterator[Peak]:
    """The most that `memory_mb` gives, when asked ten times a second."""
    peak, done = Peak(memory_mb(console)), threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            peak.mb = max(peak.mb, memory_mb(console))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
        peak.mb = max(peak.mb, memory_mb(console))


def _family(console: LiveConsole) -> list[Path]:
    """Each process's folder in /proc, the console's first."""
    children = defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            children[(process / "stat").read_text().rpartition(")")[2].split()[1]].append(process)
    family = [Path(f"/proc/{console.process.pid}")]
    for process in family:
        family += children[process.name]
    return family
