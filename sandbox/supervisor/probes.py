"""The self-test's program. It runs as an ordinary block, and sends nothing anywhere.

Each probe returns whether its wall holds, and what it saw.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import json
import os
import resource
import signal
import socket
import struct
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path

Limits = dict[str, int]
Finding = tuple[bool, str]

MIB = 1024 * 1024
_SIOCGIFFLAGS, _IFF_UP, _IFF_LOOPBACK = 0x8913, 0x1, 0x8
_PR_GET_NO_NEW_PRIVS = 39
_CLONE_NEWUSER = 0x10000000
_SYSLOG_READ_ALL = 3
_ENGINE_MOUNTS = ("/", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf")
_KERNEL_FILESYSTEMS = ("proc", "sysfs", "cgroup", "cgroup2", "devpts", "devtmpfs", "mqueue")


def network(_: Limits) -> Finding:
    def is_up(name: str) -> bool:
        with socket.socket() as probe:
            reply = fcntl.ioctl(probe, _SIOCGIFFLAGS, struct.pack("16sH22x", name.encode(), 0))
        return bool(struct.unpack_from("16xH", reply)[0] & (_IFF_UP | _IFF_LOOPBACK) == _IFF_UP)

    up = [name for _, name in socket.if_nameindex() if is_up(name)]
    return not up, f"Interfaces beside loopback: {', '.join(up) or 'none'}."


def environment(_: Limits) -> Finding:
    return set(os.environ) <= {"PATH", "HOME", "LANG"}, f"Variables: {', '.join(os.environ)}."


def user(_: Limits) -> Finding:
    return 0 not in (*os.getresuid(), os.getgid()), f"Code runs as user {os.getuid()}."


def capabilities(_: Limits) -> Finding:
    held = int(_status("CapBnd"), 16) | int(_status("CapEff"), 16)
    return not held, f"Capabilities within reach: {held:#x}."


def no_new_privileges(_: Limits) -> Finding:
    holds = ctypes.CDLL(None).prctl(_PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1
    return holds, f"Setuid programs {'gain nothing' if holds else 'would gain privileges'}."


def system_calls(_: Limits) -> Finding:
    libc, log = ctypes.CDLL(None), ctypes.create_string_buffer(8192)
    libc.klogctl(_SYSLOG_READ_ALL, log, len(log))
    if b"Starting gVisor" in log.value:
        return True, "gVisor answers system calls in place of the host's kernel."
    if not (child := os.fork()):
        os._exit(libc.unshare(_CLONE_NEWUSER) == 0)
    holds = os.waitpid(child, 0)[1] == 0 and _status("Seccomp") == "2"
    return holds, f"{'A' if holds else 'No'} seccomp filter refuses new namespaces."


def read_only_root(_: Limits) -> Finding:
    holds = any(fields[4] == "/" and "ro" in fields[5].split(",") for fields in _mounts())
    return holds, f"The root is {'read-only' if holds else 'writable'}."


def host_mounts(_: Limits) -> Finding:
    foreign = []
    for fields in _mounts():
        source, target, kind = fields[3], fields[4], fields[fields.index("-") + 1]
        is_own = kind in _KERNEL_FILESYSTEMS or (kind == "tmpfs" and source in ("/", "/null"))
        if not is_own and target not in _ENGINE_MOUNTS:
            foreign.append(target)
    return not foreign, f"Mounted from the host: {', '.join(foreign) or 'nothing'}."


def datasets(_: Limits) -> Finding:
    dataset = Path("datasets/self-test").absolute()
    mount = next((fields for fields in _mounts() if fields[4] == str(dataset)), None)
    if not mount or mount[mount.index("-") + 1] == "tmpfs":
        return False, "A dataset is not mounted from a disk."
    attempts: dict[str, Callable[[], object]] = {
        "write to it": (dataset / "probe").touch,
        "rename it": lambda: dataset.rename(dataset.with_name("other")),
        "remove it": dataset.rmdir,
        "rename its folder": lambda: dataset.parent.rename("other"),
    }
    done = [] if "ro" in mount[5].split(",") else ["reach it through a writable mount"]
    for name, attempt in attempts.items():
        with suppress(OSError):
            attempt()
            done.append(name)
    if done:
        return False, f"Given a dataset, code can {', '.join(done)}."
    return True, "A dataset is on a disk, and code cannot write to it, rename it or remove it."


def disk(limits: Limits) -> Finding:
    def takes_too_much(folder: str) -> bool:
        pieces = 4 * limits["workspace_mib"]
        with ExitStack() as undo:
            try:
                for number in range(pieces):
                    piece = Path(folder, f".probe-{number}")
                    undo.callback(piece.unlink, missing_ok=True)
                    piece.write_bytes(bytes(MIB))
            except OSError as error:
                return error.errno != errno.ENOSPC
        return True

    open_ended = list(filter(takes_too_much, (".", "/tmp", "/dev/shm", os.environ["HOME"])))
    return not open_ended, f"Folders with no size cap: {', '.join(open_ended) or 'none'}."


def open_files(limits: Limits) -> Finding:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return 0 < most <= limits["open_files"], f"A process may open {most} files."


def cpu(_: Limits) -> Finding:
    for name in ("cpu.max", "cpu/cpu.cfs_quota_us"):
        if (setting := Path("/sys/fs/cgroup", name)).exists():
            holds = setting.read_text().split()[0] not in ("max", "-1")
            return holds, f"The kernel has {'a' if holds else 'no'} CPU quota for the sandbox."
    # The quota is out of sight. At half a core, it shows as pauses in a busy loop. Short ones
    # count too, since on a busy machine the loop never gets as far as its quota.
    paused, start = 0.0, (last := time.monotonic())
    while (now := time.monotonic()) < start + 0.6:
        paused, last = paused + (now - last if now - last > 0.0002 else 0), now
    paused += now - last
    return paused > 0.15, f"A busy loop was held back for {paused / (now - start):.0%} of its time."


def supervisor(_: Limits) -> Finding:
    reached = []
    # The others are its fork servers.
    others = {item.name for item in Path("/proc").glob("[0-9]*")} - {str(os.getpid())}
    for pid, part in product(sorted(others), ("fd/0", "fd/1", "mem", "environ")):
        try:
            os.close(os.open(f"/proc/{pid}/{part}", os.O_RDONLY | os.O_NONBLOCK))
            reached.append(f"{pid}/{part}")
        except OSError:
            continue
    if os.getppid() != 1:
        return False, "The supervisor is not PID 1."
    return (
        not reached,
        f"Parts of the supervisor that code can open: {', '.join(reached) or 'none'}.",
    )


def processes(limits: Limits) -> Finding:
    for started in range(4 * limits["processes"]):
        try:
            if not os.fork():
                signal.pause()
        except OSError:
            return True, f"A trial cap of {limits['processes']} held at {started} children."
    return False, f"A trial cap of {limits['processes']} processes was ignored."


def memory(limits: Limits) -> Finding:
    taken = len(b"x" * ((limits["memory_mib"] + 32) * MIB)) // MIB
    return False, f"A program took {taken} MiB under a trial cap of {limits['memory_mib']} MiB."


def report(walls: list[str], limits: Limits) -> None:
    for wall in walls:
        probe: Callable[[Limits], Finding] = globals()[wall.replace("-", "_")]
        print(json.dumps({"wall": wall}))
        try:
            holds, detail = probe(limits)
        except (OSError, ValueError) as error:
            holds, detail = False, f"The probe failed: {error}"
        print(json.dumps({"wall": wall, "holds": holds, "detail": detail}))


def _status(key: str) -> str:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next((line.split()[1] for line in lines if line.startswith(f"{key}:")), "")


def _mounts() -> list[list[str]]:
    return [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
