"""What the supervisor and its fork servers say to each other, over socket pairs called lines."""

from __future__ import annotations

import _socket
import os
import sys

# The C half of `socket`, which would load modules that a fresh interpreter does not have.
Line = _socket.socket
new_line = _socket.socketpair
# The first server's end of its line.
LINE = 3
READY, UNFIT = b"+", b"-"
NUMBER_BYTES = 4

# Each tier is forked from the one before, and loads more.
BARE, TABLES, CHARTS = range(3)
# A spare of a tier that blocks have used is worth more memory.
SPARE, SPARE_IN_DEMAND = 255, 254

PREBUILT_FONT_LIST = "/opt/mayrun/matplotlib"


def number(value: int) -> bytes:
    return value.to_bytes(NUMBER_BYTES, sys.byteorder)


def give_descriptor(line: Line, byte: int, descriptor: int) -> None:
    line.sendmsg([bytes([byte])], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number(descriptor))])


def take_descriptor(line: Line) -> tuple[bytes, int]:
    byte, attached, _, _ = line.recvmsg(1, _socket.CMSG_SPACE(NUMBER_BYTES))
    if not attached:
        os._exit(0)
    return byte, int.from_bytes(attached[0][2][:NUMBER_BYTES], sys.byteorder)


def has_news(line: Line) -> bool:
    try:
        line.recv(1, _socket.MSG_PEEK | _socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    return True
