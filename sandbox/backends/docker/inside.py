"""Runs in a granted sandbox before its supervisor, under Python 3.9 or later.

A bridge with no address still hands broadcasts to its host, and still has an IPv6 link-local
address. So no process here may open any network socket but one for TCP over IPv4.
"""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
import sys
import time

PROXY_SECONDS = 30

# The kernel's name for each architecture, and its number for socket().
_ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_IO_URING_SETUP = 425  # a ring could open sockets too
_X32_CALLS = 0x40000000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FAMILY, _TYPE, _PROTOCOL = 0, 4, 16, 24, 32
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_PR_SET_SECCOMP, _FILTER_MODE = 22, 2


def _filter(architecture: int, socket_call: int) -> bytes:
    # An operation, its operand, and where to go if it holds and if it does not.
    steps = [
        (_LOAD, _ARCHITECTURE, "next", "next"),
        (_IF_EQUAL, architecture, "next", "refuse"),
        (_LOAD, _CALL, "next", "next"),
        (_IF_AT_LEAST, _X32_CALLS, "refuse", "next"),
        (_IF_EQUAL, _IO_URING_SETUP, "refuse", "next"),
        (_IF_EQUAL, socket_call, "next", "allow"),
        (_LOAD, _FAMILY, "next", "next"),
        (_IF_EQUAL, socket.AF_UNIX, "allow", "next"),
        (_IF_EQUAL, socket.AF_NETLINK, "allow", "next"),
        (_IF_EQUAL, socket.AF_INET, "next", "refuse"),
        (_LOAD, _TYPE, "next", "next"),
        (_AND, 0xF, "next", "next"),
        (_IF_EQUAL, socket.SOCK_STREAM, "next", "refuse"),
        (_LOAD, _PROTOCOL, "next", "next"),
        (_IF_EQUAL, 0, "allow", "next"),
        (_IF_EQUAL, socket.IPPROTO_TCP, "allow", "refuse"),
    ]
    program = b""
    for left, (operation, operand, yes, no) in zip(range(len(steps) - 1, -1, -1), steps):  # noqa: B905
        skip = {"next": 0, "allow": left, "refuse": left + 1}
        program += struct.pack("HBBI", operation, skip[yes], skip[no], operand)
    for answer in (_ALLOW, _FAIL_WITH | errno.EAFNOSUPPORT):
        program += struct.pack("HBBI", _RETURN, 0, 0, answer)
    return program


def _allow_only_tcp() -> None:
    if (machine := os.uname().machine) not in _ARCHITECTURES:
        sys.exit(f"Hosts cannot be granted on {machine}.")
    program = _filter(*_ARCHITECTURES[machine])
    steps = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    ctypes.CDLL(None).prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_FILTER_MODE), header, 0, 0)
    try:
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM).close()
    except OSError:
        return
    sys.exit("This engine cannot keep a granted sandbox to TCP.")


def _await_proxy(address: str, port: int) -> None:
    deadline = time.monotonic() + PROXY_SECONDS
    while time.monotonic() < deadline:
        try:
            socket.create_connection((address, port), timeout=1).close()
        except OSError:
            time.sleep(0.05)
        else:
            return
    sys.exit("Its proxy did not answer.")


def prepare(address: str, port: int) -> None:
    _allow_only_tcp()
    _await_proxy(address, port)
