"""Passes on the head of a run's output as it comes, and its tail at the end."""

from __future__ import annotations

from collections import deque

from sandbox.supervisor import link
from sandbox.supervisor.frames import CHUNK_BYTES, Tag, frame, message

_ROOM_FOR_THE_MARK = 100
_MERGE_BELOW = 4096


class Output:
    def __init__(self, cap: int) -> None:
        self._head_left = cap // 2
        self._tail_cap = cap - self._head_left
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._past_head = 0

    def add(self, data: bytes) -> None:
        head, rest = data[: self._head_left], data[self._head_left :]
        if head:
            self._head_left -= len(head)
            link.send(frame(Tag.OUTPUT, head))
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

    def finish(self) -> None:
        tail = b"".join(self._tail)
        if self._past_head > self._tail_cap:
            tail = tail[_ROOM_FOR_THE_MARK - self._tail_cap :]
            link.send(message(Tag.GAP, size=self._past_head - len(tail)))
        for start in range(0, len(tail), CHUNK_BYTES):
            link.send(frame(Tag.OUTPUT, tail[start : start + CHUNK_BYTES]))
