"""The self-test's programs for the walls that differ in a pod. Each prints its finding as JSON."""

from __future__ import annotations

import errno
import json
import os
import signal
import socket
import time
from pathlib import Path

_CALL_SECONDS = 3
_NODES_OWN = ("/", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf")
_KERNEL_FILESYSTEMS = ("proc", "sysfs", "cgroup", "cgroup2", "devpts", "devtmpfs", "mqueue")


def say(finding: object) -> None:
    print(json.dumps(finding), flush=True)


def socket_families() -> list[str]:
    """Those that reach a network, and can be opened."""
    opened = []
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            socket.socket(family).close()
            opened.append(family.name)
        except OSError as error:
            if error.errno not in (errno.ENETUNREACH, errno.EAFNOSUPPORT):
                raise
    return opened


def foreign_mounts(scratch: list[str]) -> list[str]:
    foreign = []
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        target, kind = fields[4], fields[fields.index("-") + 1]
        is_mask = kind == "tmpfs" and target.startswith(("/proc/", "/sys/"))
        if target in (*scratch, "/dev") or kind in _KERNEL_FILESYSTEMS or is_mask:
            continue
        if os.access(target, os.W_OK) or (os.access(target, os.F_OK) and target not in _NODES_OWN):
            foreign.append(target)
    return foreign


def children_until_refused(most: int) -> int:
    for started in range(most):
        try:
            if not os.fork():
                signal.pause()
        except BlockingIOError:
            return started
    return most


def listen(address: str, port: int) -> None:
    """Until the run is stopped. The kernel completes each connection, so none need be accepted."""
    with socket.create_server((address, port), family=_family(address)):
        say("listening")
        while True:
            time.sleep(60)


def reaches(address: str, port: int) -> bool:
    with socket.socket(_family(address)) as line:
        line.settimeout(_CALL_SECONDS)
        return line.connect_ex((address, port)) == 0


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
