"""Lets a thread that serves everyone hand over its place while it waits for one team's call."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Seconds that a thread waits for a turn or a result before it steps aside.
PATIENCE = 0.1

_this_thread = threading.local()


@contextmanager
def replaceable(replace: Callable[[], object]) -> Iterator[None]:
    """Calls `replace`, at most once and on this thread, if a call inside has to wait."""
    _this_thread.replace = replace
    try:
        yield
    finally:
        _this_thread.replace = None


def step_aside() -> None:
    if replace := getattr(_this_thread, "replace", None):
        _this_thread.replace = None
        replace()
