"""What the supervisor asks of the kernel: its own protection, counters, and the end of a run."""

from __future__ import annotations

import ctypes
import os
import resource
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_PR_SET_DUMPABLE = 4
_RESOURCES = sorted({getattr(resource, name) for name in dir(resource) if name[:7] == "RLIMIT_"})


def protect_self() -> None:
    """Code of the same user can then neither trace this process nor open its descriptors."""
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise OSError("The supervisor could not make itself non-dumpable.")
    # The kernel delivers to PID 1 only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def inherited_state() -> tuple[object, ...]:
    """What code can change in spite of that, and a later run would inherit."""
    return (
        [resource.getrlimit(limit) for limit in _RESOURCES],
        os.getpriority(os.PRIO_PROCESS, 0),
        os.sched_getaffinity(0),
        os.sched_getscheduler(0),
        [_read(f"/proc/sysvipc/{kind}") for kind in ("msg", "sem", "shm")],
        # The platform reports memory kills for a container's whole life, not for one run.
        oom_kills(),
    )


def prefer_for_oom_kill(pid: int) -> None:
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def oom_kills() -> int:
    return _count("oom_kill", "memory.events", "memory/memory.oom_control")


def refused_forks() -> int:
    return _count("max", "pids.events", "pids/pids.events")


def end_processes(groups: Iterable[int]) -> None:
    """Kill and reap all that a run started."""
    # Anywhere but at PID 1, -1 would mean every process that this user has on the machine.
    targets = [-1] if os.getpid() == 1 else [-group for group in groups]
    with suppress(ChildProcessError):
        while True:
            for target in targets:
                with suppress(ProcessLookupError):
                    os.kill(target, signal.SIGKILL)
            os.wait()


def reap(pid: int) -> int | None:
    """Reap every dead child, orphans too. If `pid` was one, give its status as a shell would."""
    code = None
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            if child[0] == pid:
                code = os.waitstatus_to_exitcode(child[1])
    return 128 - code if code is not None and code < 0 else code


def _count(key: str, *cgroup_files: str) -> int:
    for name in cgroup_files:
        for line in _read(f"/sys/fs/cgroup/{name}").splitlines():
            if line.startswith(f"{key} "):
                return int(line.split()[1])
    return 0


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
