"""The supervisor's end of the stream: its standard input and output."""

from __future__ import annotations

import os
from collections.abc import Iterable

from sandbox.supervisor.frames import CHUNK_BYTES, HEADER, Tag

INCOMING, OUTGOING = 0, 1


class HostGone(Exception):
    """The stream closed, so the sandbox has no reason to live."""


def receive() -> tuple[Tag, bytes]:
    tag, length = HEADER.unpack(_read(HEADER.size))
    return Tag(tag), _read(length)


def send(data: bytes) -> None:
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[os.write(OUTGOING, rest) :]
    except BrokenPipeError:
        raise HostGone from None


def send_all(frames: Iterable[bytes]) -> None:
    """Every write wakes the engine and the host, so small frames travel together."""
    batch = bytearray()
    for each in frames:
        batch += each
        if len(batch) >= CHUNK_BYTES:
            send(bytes(batch))
            batch.clear()
    send(bytes(batch))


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
