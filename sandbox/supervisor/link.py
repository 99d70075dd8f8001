"""The supervisor's end of the stream: its standard input and output."""

from __future__ import annotations

import math
import os
import time
from collections import deque
from collections.abc import Iterable

from sandbox.supervisor.frames import CHUNK_BYTES, HEADER, Tag, frame, message

INCOMING, OUTGOING = 0, 1
_ROOM_FOR_THE_MARK = 100
_MERGE_BELOW = 4096
_HOLD_SECONDS = 0.003

# Every write wakes the engine and the host, so small frames travel together.
_held = bytearray()


class HostGone(Exception):
    """The stream closed, so the sandbox has no reason to live."""


def receive() -> tuple[Tag, bytes]:
    tag, length = HEADER.unpack(_read(HEADER.size))
    return Tag(tag), _read(length)


def send(data: bytes = b"") -> None:
    """All that is held goes first."""
    whole = bytes(_held) + data
    _held.clear()
    write(whole)


def write(data: bytes) -> None:
    """Every byte leaves through this, so a pod wraps it to encipher the stream."""
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[os.write(OUTGOING, rest) :]
    except BrokenPipeError:
        raise HostGone from None


def send_all(frames: Iterable[bytes]) -> None:
    for each in frames:
        _hold(each)
    send()


def _hold(data: bytes) -> None:
    if len(_held) + len(data) >= CHUNK_BYTES:
        send(data)
    else:
        _held.extend(data)


def _read(count: int) -> bytes:
    # Unbuffered, so that select() tells the truth about what is waiting.
    parts = []
    while count:
        part = os.read(INCOMING, count)
        if not part:
            raise HostGone
        parts.append(part)
        count -= len(part)
    return b"".join(parts)


class Output:
    """Passes on the head of a run's output as it comes, and its tail at the end."""

    def __init__(self, cap: int) -> None:
        self._head_left = cap // 2
        self._tail_cap = cap - self._head_left
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._past_head = 0
        # When the head must be sent, if nothing else has been by then.
        self.due = math.inf

    def add(self, data: bytes) -> None:
        head, rest = data[: self._head_left], data[self._head_left :]
        if head:
            self._head_left -= len(head)
            _hold(frame(Tag.OUTPUT, head))
            self.due = min(self.due, time.monotonic() + _HOLD_SECONDS)
        if not rest:
            return
        self._past_head += len(rest)
        self._tail_size += len(rest)
        # Millions of one-byte pieces would cost far more memory than their bytes.
        if self._tail and len(self._tail[-1]) < _MERGE_BELOW:
            rest = self._tail.pop() + rest
        self._tail.append(rest)
        while self._tail_size - len(self._tail[0]) >= self._tail_cap:
            self._tail_size -= len(self._tail.popleft())

    def send_if_due(self) -> None:
        if time.monotonic() >= self.due:
            self.due = math.inf
            send()

    def finish(self) -> None:
        tail = b"".join(self._tail)
        if self._past_head > self._tail_cap:
            tail = tail[_ROOM_FOR_THE_MARK - self._tail_cap :]
            send(message(Tag.GAP, size=self._past_head - len(tail)))
        for start in range(0, len(tail), CHUNK_BYTES):
            send(frame(Tag.OUTPUT, tail[start : start + CHUNK_BYTES]))
