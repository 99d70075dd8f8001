"""A large file as a list of chunks: where it is cut, the list's stored form, and reading it."""

import errno
import io
import os
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from typing import Any, NamedTuple

# Multiplying by it is a rolling hash at the speed of C: each byte of the product depends on the
# 30 bytes before it. Other constants would read the same files, but share nothing with them.
_MULTIPLIER = 0xB7E1_5162_8AED_2A6A_BF71_5880_9CF4_F3C7_62E7_160F_38B4_DA56_A784_D904_5191
_MARK = b"\xa7\x3c"
_MARK_SPACING = 256 ** len(_MARK)
_WINDOW = 64
# Short, since multiplying holds the interpreter's lock.
_STEP = 16 * 1024

_HEAD = b"mayrun-chunks 1\n"
_ROW = struct.Struct(">32sI")


class Chunk(NamedTuple):
    sha256: str
    size: int


def cut(pieces: Iterable[bytes], most: int) -> Iterator[bytes]:
    """Cuts where the content says, so an edit moves no cut but its own.

    Content of up to `most` bytes stays in one piece. Other chunks are about a third of that.
    """
    buffer, is_large = bytearray(), False
    for piece in pieces:
        buffer += piece
        while len(buffer) > most:
            is_large = True
            yield _take(buffer, _first_cut(buffer, most))
    if not is_large:
        yield bytes(buffer)
    while is_large and buffer:
        yield _take(buffer, _first_cut(buffer, most))


def _take(buffer: bytearray, size: int) -> bytes:
    with memoryview(buffer) as view:
        chunk = bytes(view[:size])
    del buffer[:size]
    return chunk


def _first_cut(buffer: bytearray, most: int) -> int:
    least, end = most // 4, min(most, len(buffer))
    # Marks count about every quarter of `least`. If they were closer, two versions that an edit
    # had put out of step would take long to choose the same one again.
    odds = 256 * _MARK_SPACING * 4 // least
    for start in range(least, end, _STEP):
        part = buffer[start - _WINDOW : min(start + _STEP + len(_MARK), end)]
        product = int.from_bytes(part, "little") * _MULTIPLIER
        hashes, at = product.to_bytes(len(part) + _WINDOW, "little"), _WINDOW - 1
        while (at := hashes.find(_MARK, at + 1, len(part))) > 0:
            if hashes[at - 1] < odds:
                return start - _WINDOW + at + len(_MARK)
    return end


def packed(chunks: Iterable[Chunk]) -> bytes:
    return _HEAD + b"".join(_ROW.pack(bytes.fromhex(each.sha256), each.size) for each in chunks)


def unpacked(stored: bytes) -> list[Chunk]:
    if not stored.startswith(_HEAD) or (len(stored) - len(_HEAD)) % _ROW.size:
        raise Damaged
    return [Chunk(digest.hex(), size) for digest, size in _ROW.iter_unpack(stored[len(_HEAD) :])]


class Damaged(OSError):
    def __init__(self) -> None:
        super().__init__(errno.EIO, "A stored file is damaged")


class Joined(io.RawIOBase):
    """The chunks as one seekable stream. It fetches `ahead` more while they are read in order."""

    def __init__(self, chunks: list[Chunk], fetch: Callable[[str], bytes], ahead: int) -> None:
        self._chunks, self._fetch, self._ahead = chunks, fetch, ahead
        self._starts = [0, *accumulate(each.size for each in chunks)]
        self._position = 0
        self._index: int | None = None
        self._content = b""
        self._coming: dict[int, Future[bytes]] = {}
        self._threads = ThreadPoolExecutor(ahead or 1)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._starts[-1])[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "That is before the file's start")
        self._position = position
        return position

    def readinto(self, target: Any) -> int:
        part = self._rest_of_chunk()[: len(target)]
        target[: len(part)] = part
        self._position += len(part)
        return len(part)

    def readall(self) -> bytes:
        whole = io.BytesIO()
        while part := self._rest_of_chunk():
            self._position += whole.write(part)
        return whole.getvalue()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        super().close()

    def _rest_of_chunk(self) -> memoryview:
        if self._position >= self._starts[-1]:
            return memoryview(b"")
        if (index := bisect_right(self._starts, self._position) - 1) != self._index:
            self._load(index)
        return memoryview(self._content)[self._position - self._starts[index] :]

    def _load(self, index: int) -> None:
        chunks, coming = self._chunks, self._coming
        ahead = self._ahead if self._index == index - 1 else 0
        self._coming = {
            later: coming.get(later) or self._threads.submit(self._fetch, chunks[later].sha256)
            for later in range(index + 1, min(index + 1 + ahead, len(chunks)))
        }
        content = coming[index].result() if index in coming else self._fetch(chunks[index].sha256)
        if len(content) != chunks[index].size:
            raise Damaged
        self._index, self._content = index, content
