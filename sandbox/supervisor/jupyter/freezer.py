"""Holds one process still, and ends all others. Only PID 1 may call this.

Its threads are held as a debugger holds them. SIGSTOP would not do: code can set a timer that sends
itself SIGCONT.
"""

from __future__ import annotations

import ctypes
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from sandbox.supervisor import linux

_DETACH, _SEIZE, _INTERRUPT = 17, 0x4206, 0x4207
_HELD, _DEAD = "t", "Z"
_SECONDS = 1.5
_LIBC = ctypes.CDLL(None)


def freeze(pid: int) -> bool:
    """False if something may still run. The caller must then kill everything."""
    if os.getpid() != 1:
        return False
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        if _hold(pid) and _end_others(pid):
            return True
        time.sleep(0.001)
    return False


def thaw(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)
    for thread in _threads(pid):
        _ptrace(_DETACH, thread)


def _hold(pid: int) -> bool:
    """Once all that are listed are held, and still all that there is, none can start another."""
    threads = _threads(pid)
    loose = [thread for thread in threads if not _is_held(thread)]
    for thread in loose:
        _ptrace(_SEIZE, thread)
        _ptrace(_INTERRUPT, thread)
    if loose:
        # A thread may be waiting for its child, or for its tracer to note its end.
        _end_others(pid)
    return bool(threads) and not loose and _threads(pid) == threads


def _end_others(spared: int) -> bool:
    """A child of the held process stays listed when it is dead, since nobody can reap it."""
    # This reaches all at once, so none can fork its way past the listing.
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGSTOP)
    has_ended = True
    for pid in _numbered("/proc") - {1, spared}:
        if any(_status(thread).get("State", _DEAD) != _DEAD for thread in _threads(pid)):
            # The engine's admin may have started one, as another user.
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
                has_ended = False
    linux.reap(0)
    return has_ended


def _is_held(thread: int) -> bool:
    status = _status(thread)
    return status.get("State") == _HELD and status.get("TracerPid") == "1"


def _status(thread: int) -> dict[str, str]:
    try:
        text = Path(f"/proc/{thread}/status").read_bytes().decode(errors="replace")
    except OSError:
        return {}
    lines = (line.split() for line in text.split("\n"))
    return {words[0].rstrip(":"): words[1] for words in lines if len(words) > 1}


def _threads(pid: int) -> set[int]:
    return _numbered(f"/proc/{pid}/task")


def _numbered(folder: str) -> set[int]:
    try:
        return {int(name) for name in os.listdir(folder) if name.isdigit()}  # noqa: PTH208
    except OSError:
        return set()


def _ptrace(request: int, thread: int) -> None:
    _LIBC.ptrace(request, thread, None, None)
