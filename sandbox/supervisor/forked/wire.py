"""What the supervisor and its fork servers say to each other, over socket pairs called lines."""

from __future__ import annotations

import _socket
import os
import sys

# The first server's end of its line.
LINE = 3
READY, UNFIT = b"+", b"-"
NUMBER_BYTES = 4

# Each tier is forked from the one before, and loads more.
BARE, TABLES, CHARTS = range(3)
SPARE = 255

PREBUILT_FONT_LIST = "/opt/mayrun/matplotlib"


def number(value: int) -> bytes:
    return value.to_bytes(NUMBER_BYTES, sys.byteorder)


def give_descriptor(line: _socket.socket, byte: int, descriptor: int) -> None:
    line.sendmsg([bytes([byte])], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number(descriptor))])


def take_descriptor(line: _socket.socket) -> tuple[bytes, int]:
    byte, attached, _, _ = line.recvmsg(1, _socket.CMSG_SPACE(NUMBER_BYTES))
    if not attached:
        os._exit(0)
    return byte, int.from_bytes(attached[0][2][:NUMBER_BYTES], sys.byteorder)
