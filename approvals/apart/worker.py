"""A child process, which carries out one call after another within limits."""

import logging
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

MIB = 1024 * 1024

logger = logging.getLogger(__name__)
_console: Connection


class Limits(NamedTuple):
    cpu_seconds: float = 30
    memory_mib: int = 1024


class Says(IntEnum):
    """The kinds of message that a worker sends."""

    RESULT = 0
    ERROR = 1
    CALLBACK = 2
    LOG = 3


def serve(console: Connection) -> None:
    global _console
    _console = console
    logging.root.handlers = [_ToConsole()]
    at_start = _peak_mib()
    with suppress(EOFError, OSError):
        while True:
            says, value = _carry_out(console.recv_bytes())
            console.send_bytes(pickle.dumps((says, (value, _peak_mib() - at_start))))


def _carry_out(message: bytes) -> tuple[Says, object]:
    limits, function, arguments = pickle.loads(message)

    def check_memory(*_: object) -> None:
        # It exits, since the function might catch an exception and give a partial answer.
        if _peak_mib() > limits.memory_mib:
            os._exit(1)

    # For a single step that takes too much between two checks. macOS does not have this limit.
    with suppress(ValueError, OSError):
        ceiling = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, ((limits.memory_mib + 512) * MIB, ceiling))
    signal.signal(signal.SIGVTALRM, check_memory)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
    # SIGPROF has no handler, so it ends the process even inside a parser written in C.
    signal.setitimer(signal.ITIMER_PROF, limits.cpu_seconds)
    try:
        return Says.RESULT, function(*arguments)
    except MemoryError:
        os._exit(1)
    except Exception as error:
        logger.exception("A call failed in a worker.")
        return Says.ERROR, error
    finally:
        check_memory()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)


def _peak_mib() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (MIB if sys.platform == "darwin" else 1024)


def stand_in_for(number: int) -> Callable[..., Any]:
    """What a `Callback` is unpickled as."""
    return lambda *arguments: _ask(Says.CALLBACK, (number, arguments))


def _ask(says: Says, value: object) -> Any:
    # The caller may be at the recursion limit, and half an exchange would confuse the next call.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 200)
    try:
        _console.send_bytes(pickle.dumps((says, value)))
        return pickle.loads(_console.recv_bytes())
    except BaseException:  # noqa: BLE001
        os._exit(1)
    finally:
        sys.setrecursionlimit(limit)


class _ToConsole(logging.Handler):
    """An exception's own words may quote code, so only its type and places are sent."""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.exc_info:
            frames = traceback.walk_tb(record.exc_info[2])
            places = [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames]
            message += f" {type(record.exc_info[1]).__name__} at {', '.join(places[-20:])}"
        _ask(Says.LOG, (record.name, record.levelno, message))
