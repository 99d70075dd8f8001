"""How commands print lists, and show that long work goes on."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from console.visible import visible

_CLEAR_LINE = "\r\x1b[K"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], if_empty: str = "") -> None:
    """With no rows, standard output stays empty."""
    cells = [[visible(" ".join(cell.split())) or "-" for cell in row] for row in rows]
    if not cells:
        click.echo(if_empty, err=True)
        return
    lines = [[name.upper() for name in header], *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def working(label: str) -> Iterator[Callable[[str, int, int], None]]:
    """Counts the seconds on a terminal, and then clears its line. Print nothing inside it.

    It gives a function that takes how many of what are done, of how many.
    """
    reached = ""

    def note(subject: str, count: int, total: int) -> None:
        nonlocal reached
        reached = f"{count:,} of {total:,} {subject}, "

    if not sys.stderr.isatty():
        yield note
        return
    done, started = threading.Event(), time.monotonic()

    def tick() -> None:
        while not done.wait(1):
            seconds = time.monotonic() - started
            click.echo(f"{_CLEAR_LINE}{label}… {reached}{seconds:.0f} s", nl=False, err=True)

    ticker = threading.Thread(target=tick)
    ticker.start()
    try:
        yield note
    finally:
        done.set()
        ticker.join()
        click.echo(_CLEAR_LINE, nl=False, err=True)
