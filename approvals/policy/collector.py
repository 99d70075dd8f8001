"""Pauses the garbage collector, which finds nothing in a growing tree and doubles the time."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PAUSE = threading.Lock()


@contextmanager
def paused() -> Iterator[None]:
    """One thread owns the pause, and the others go on without waiting.

    Counting threads in and out would let overlapping requests put collection off for ever.
    """
    if not gc.isenabled() or not _PAUSE.acquire(blocking=False):
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _PAUSE.release()
