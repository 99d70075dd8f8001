"""What the supervisor asks of Linux: its own protection, counters, and the end of a run."""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_SWEEPS = 8
_RESOURCES = sorted({getattr(resource, name) for name in dir(resource) if name[:7] == "RLIMIT_"})


def protect_self() -> None:
    """Code of the same user can then neither trace this process nor open its descriptors."""
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise OSError("The supervisor could not make itself non-dumpable.")
    if os.getpid() != 1:
        # gVisor refuses. The self-test has to start even so, to report that this is not PID 1.
        with suppress(OSError):
            adopt_orphans()
    # The kernel delivers to PID 1 only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def adopt_orphans() -> None:
    """They then come here, as they would to PID 1, and so can be found and ended."""
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError("The supervisor could not make itself a subreaper.")


def process_state(pid: int) -> tuple[object, ...]:
    """What code can change in a process in spite of that, and its children would inherit."""
    return (
        [resource.prlimit(pid, limit) for limit in _RESOURCES],
        os.getpriority(os.PRIO_PROCESS, pid),
        os.sched_getaffinity(pid),
        os.sched_getscheduler(pid),
    )


def inherited_state() -> tuple[object, ...]:
    """All that a later run would inherit from this process and its container."""
    return (
        process_state(0),
        [_read(f"sysvipc/{kind}") for kind in ("msg", "sem", "shm")],
        # The platform reports memory kills for a container's whole life, not for one run.
        oom_kills(),
    )


def pending_signals(pid: int) -> set[int]:
    status, mask = _read(f"{pid}/status"), 0
    for key in ("\nSigPnd:", "\nShdPnd:"):
        mask |= int(status.partition(key)[2].partition("\n")[0] or "0", 16)
    return {bit + 1 for bit in range(mask.bit_length()) if mask >> bit & 1}


def spawn(command: list[str], environment: dict[str, str], descriptors: dict[int, int]) -> int:
    """Start a program in a session of its own, with no input, and return once it has begun.

    Not `posix_spawn`: some builds of Python, conda's among them, cannot start a session with it.
    """
    failure, report = os.pipe()
    with open(failure, "rb", buffering=0) as reported:  # noqa: PTH123
        try:
            if not (pid := os.fork()):
                _become(command, environment, descriptors, report)
        finally:
            os.close(report)
        if number := reported.read(1):
            raise OSError(number[0], os.strerror(number[0]))
    return pid


def _become(
    command: list[str], environment: dict[str, str], descriptors: dict[int, int], report: int
) -> None:
    try:
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        for theirs, ours in {0: os.open(os.devnull, os.O_RDONLY), **descriptors}.items():
            os.dup2(ours, theirs)
        os.execve(command[0], command, environment)
    except OSError as error:
        os.write(report, bytes([error.errno or 1]))
    finally:
        os._exit(127)


def oom_score_above_own(lead: int) -> int:
    """A kubelet starts a small pod near the top of the scale."""
    return min(1000, max(0, int(_read("self/oom_score_adj") or 0)) + lead)


def set_oom_score(pid: int, score: int) -> None:
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text(str(score))


def oom_kills() -> int:
    return _count("oom_kill", "memory.events", "memory/memory.oom_control")


def refused_forks() -> int:
    return _count("max", "pids.events", "pids/pids.events")


def end_processes_but(spared: Collection[int]) -> bool:
    """As PID 1, kill and reap all others. Gives up on processes that multiply faster than that.

    A listing can miss a process that keeps forking. But each descends from a child of this one,
    which stays listed until it is reaped here, so an empty listing can be trusted.
    """
    if os.getpid() != 1:
        return False
    killed: set[int] = set()
    ignored: set[int] = set()
    sweeps = 0
    while others := _processes_outside(spared) - ignored:
        if others <= killed:
            time.sleep(0.0005)
        elif (sweeps := sweeps + 1) > _SWEEPS:
            return False
        killed = others
        for pid in others:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
            except PermissionError:
                ignored.add(pid)  # the engine's admin started it, as another user
        reap(0)
    return True


def _processes_outside(families: Collection[int]) -> set[int]:
    """A library that is loading may have children. Its server is paused, and cannot reap them."""
    members = set(families)
    pids = _processes() - {1}
    for pid in sorted(pids - members):
        status = _read(f"{pid}/stat").rpartition(")")[2].split()
        if status and int(status[1]) in members:
            members.add(pid)
    return pids - members


def end_processes(groups: Iterable[int]) -> None:
    """Kill and reap all that a run started, and the fork servers too."""
    own_groups = set(groups)
    with suppress(ChildProcessError):
        while True:
            # Anywhere but at PID 1, -1 would mean every process that this user has on the machine.
            for target in [-1] if os.getpid() == 1 else _children_and_groups(own_groups):
                with suppress(ProcessLookupError):
                    os.kill(target, signal.SIGKILL)
            os.wait()
            reap(0)


def _children_and_groups(groups: Collection[int]) -> set[int]:
    """Until a child is reaped, no stranger can be given its number or its group's."""
    targets = set()
    for pid in _processes():
        status = _read(f"{pid}/stat").rpartition(")")[2].split()
        if status and int(status[1]) == os.getpid():
            targets.add(pid)
            if int(status[2]) in groups:
                targets.add(-int(status[2]))
    return targets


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
        for line in _read(name, "/sys/fs/cgroup").splitlines():
            if line.startswith(f"{key} "):
                return int(line.split()[1])
    return 0


def _processes() -> set[int]:
    listing = os.open(".", os.O_RDONLY, dir_fd=_folder("/proc"))
    try:
        return {int(name) for name in os.listdir(listing) if name.isdigit()}  # noqa: PTH208
    finally:
        os.close(listing)


def _read(name: str, folder: str = "/proc") -> str:
    try:
        file = os.open(name, os.O_RDONLY, dir_fd=_folder(folder))
        try:
            return b"".join(iter(lambda: os.read(file, 8192), b"")).decode(errors="replace")
        finally:
            os.close(file)
    except OSError:
        return ""


@cache
def _folder(path: str) -> int:
    """Kept open, since under fuse-overlayfs each path from the root is a call to a daemon."""
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY)
