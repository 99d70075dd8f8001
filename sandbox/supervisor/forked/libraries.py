"""Loads each tier's libraries, and leaves them as an import would.

Code may be running meanwhile, so nothing here may read a place that code can write.
"""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from importlib import import_module

from sandbox.supervisor.forked import memory
from sandbox.supervisor.forked.wire import BARE, CHARTS, PREBUILT_FONT_LIST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_TABLE = "name,kind,count,amount\na,x,1,1.5\nb,y,2,2.5\na,y,3,0.25\n"
# pandas loads pyarrow. One of its allocators starts a thread, which a fork would lose. Another
# reserves 1 GiB in huge pages, which a fork would copy 2 MiB at a time.
_WHILE_LOADING = {
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# About what reading a table of 100,000 rows takes.
_HEAP_MIB, _ARENAS_MIB = 32, 8


def load(tier: int) -> None:
    gc.disable()
    if tier == CHARTS:
        _load_charts()
    else:
        _load_tables()
    gc.enable()
    # A pool that can survive a fork, as OpenBLAS's does, stops its threads for it.
    os.waitpid(os.fork() or os._exit(0), 0)
    if len(os.listdir("/proc/self/task")) > 1:  # noqa: PTH208 (pathlib is slow to import)
        raise RuntimeError("A library keeps threads, which a fork would lose.")


def freshen(tier: int, in_demand: bool, interrupted: Callable[[], bool]) -> None:
    """In a spare, while it waits: draw new seeds, and copy the pages that most code writes to."""
    if tier != BARE:
        sys.modules["numpy.random"].seed()
    work = _steps(tier, in_demand)
    while not interrupted() and next(work, None) is not None:
        pass


def _steps(tier: int, in_demand: bool) -> Iterator[object]:
    if tier != BARE:
        yield from memory.widen_heap(_HEAP_MIB if in_demand else 0)
        yield from _use_a_table()
        yield from memory.hold_arenas(_ARENAS_MIB if in_demand else 0)
    elif in_demand:
        yield from memory.copy_shared_pages()


def _load_tables() -> None:
    for variable, value in _WHILE_LOADING.items():
        os.putenv(variable, value)
    for name in ("numpy", "numpy.random", "pandas"):
        import_module(name)
    for _ in _use_a_table():
        pass
    for variable in _WHILE_LOADING:
        os.unsetenv(variable)
    atexit.register(_exit_in_full_if_writing)


def _exit_in_full_if_writing() -> None:
    """pyarrow's streams flush when they are destroyed, and the collector cannot see them."""
    # What the collector has frozen, `QuickExit` cannot vouch for.
    if any(map(_is_written_file, os.listdir("/proc/self/fd"))):  # noqa: PTH208
        gc.freeze()


def _is_written_file(descriptor: str) -> bool:
    import fcntl

    try:
        flags = fcntl.fcntl(int(descriptor), fcntl.F_GETFL)
    except OSError:  # the listing's own
        return False
    return int(descriptor) > 2 and flags & os.O_ACCMODE != os.O_RDONLY


def _use_a_table() -> Iterator[object]:
    """Much is imported or looked up only on first use."""
    yield (table := sys.modules["pandas"].read_csv(io.StringIO(_TABLE)))
    yield (groups := table[table["kind"] != "z"].groupby("name")["amount"])
    yield (totals := groups.agg(["sum", "mean", "count"]))
    yield str(totals["sum"].sort_values())
    yield str(totals)
    yield str(table.groupby(["name", "kind"])["amount"].sum().unstack().round())


def _load_charts() -> None:
    from importlib.util import find_spec
    from pathlib import Path

    # Naming the packaged settings ends the search before it comes to the home folder.
    package = Path(find_spec("matplotlib").origin).parent  # type: ignore[union-attr, arg-type]
    os.environ["MATPLOTLIBRC"] = str(package / "mpl-data")
    matplotlib: Any = import_module("matplotlib")
    del os.environ["MATPLOTLIBRC"]

    usual = matplotlib.get_configdir, matplotlib.get_cachedir
    matplotlib.get_configdir = matplotlib.get_cachedir = lambda: PREBUILT_FONT_LIST
    pyplot = import_module("matplotlib.pyplot")
    import_module("pandas.plotting._matplotlib")
    figure, axes = pyplot.subplots(figsize=(2, 2))
    sys.modules["pandas"].DataFrame({"bars": [1, 2]}).plot.bar(ax=axes)
    axes.plot([1, 2], [2, 1])
    axes.set_title("title")
    axes.legend()
    figure.tight_layout()
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)
    matplotlib.get_configdir, matplotlib.get_cachedir = usual
