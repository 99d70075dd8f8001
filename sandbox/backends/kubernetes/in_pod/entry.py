"""A pod's first process. It adds the walls that its spec cannot, then becomes the supervisor."""

import ctypes
import errno
import hashlib
import os
import resource
import select
import struct
import sys

KEY_BYTES = 32

_BLOCK_BYTES = 16 * 1024
_ATTACH_SECONDS = 120

_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER_MODE = 22, 38, 2
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_AF_UNIX, _AF_NETLINK = 1, 16
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 0x40000000
# The kernel's name for each architecture, and the number of `socket` there.
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}


class Seal:
    """A node logs all that a container writes, so the supervisor's side is enciphered.

    XOR with SHAKE-256 of the key and a counter: the standard library has no other cipher. Each key
    serves one stream. This is for secrecy only, since the host trusts no frame anyway.
    """

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._blocks = 0
        self._unused = bytearray()

    def apply(self, data: bytes) -> bytes:
        size = len(data)
        while len(self._unused) < size:
            seed = self._key + self._blocks.to_bytes(8, "big")
            self._unused += hashlib.shake_256(seed).digest(_BLOCK_BYTES)
            self._blocks += 1
        mask = int.from_bytes(self._unused[:size], "little")
        del self._unused[:size]
        return (int.from_bytes(data, "little") ^ mask).to_bytes(size, "little")


def refuse_network_sockets() -> None:
    """NetworkPolicy leaves a pod's own node in reach, and may take hold only after it starts."""
    if (machine := os.uname().machine) not in _MACHINES:
        sys.exit(f"Sandboxes need an x86-64 or arm64 node. This one is {machine}.")
    architecture, socket_call = _MACHINES[machine]
    # Each step has its operation, how many steps to skip if true and if false, and its operand.
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, 9, architecture),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 7, 0, _FIRST_X32_CALL),
        (_IF_EQUAL, 6, 0, _IO_URING_SETUP),  # it can open sockets too
        (_IF_EQUAL, 0, 4, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 2, 0, _AF_UNIX),
        (_IF_EQUAL, 1, 0, _AF_NETLINK),
        (_RETURN, 0, 0, _FAIL_WITH | errno.ENETUNREACH),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
    prctl(_PR_SET_NO_NEW_PRIVS, ctypes.c_ulong(1), zero, zero, zero)
    if prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_FILTER_MODE), program, zero, zero):
        sys.exit("This runtime refused the seccomp filter that takes the network away.")


def _read_key() -> bytes:
    key = b""
    while len(key) < KEY_BYTES:
        # Otherwise a pod whose runner died before it attached would wait out its deadline.
        if not select.select([0], [], [], _ATTACH_SECONDS)[0]:
            sys.exit("No runner attached.")
        key += os.read(0, KEY_BYTES - len(key)) or sys.exit()
    return key


def enter(load_supervisor: str, open_files: int, file_bytes: int, has_sockets: bool) -> None:
    seal = Seal(_read_key())
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not has_sockets:
        refuse_network_sockets()
    exec(load_supervisor, {})
    link = vars(sys.modules["sandbox.supervisor.link"])
    write_plainly = link["write"]
    link["write"] = lambda data: write_plainly(seal.apply(data))
    sys.modules["sandbox.supervisor.main"].main()
