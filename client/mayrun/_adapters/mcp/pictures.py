"""A run's charts. The code that drew them may be hostile, so nothing here decodes one."""

import struct
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from mayrun._adapters.pictures import JPEG_SCANS, PIXELS, fetched
from mayrun._results import File, Result

# They go as they are, so these are what models' APIs take: 5 MiB as Base64, and 8,000 pixels.
FILE_BYTES = 5 * 2**20 * 3 // 4
SIDE = 8_000


_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_END = b"IEND\xaeB`\x82"
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_JPEG_SEGMENTS = 200


@dataclass(frozen=True)
class Picture:
    path: str
    media_type: str
    content: bytes


async def pictures_of(
    result: Result, read: Callable[[File], Awaitable[bytes]]
) -> tuple[Picture, ...]:
    pictures = []
    async for path, content in fetched(result, FILE_BYTES, read):
        if media_type := media_type_of(content):
            pictures.append(Picture(path, media_type, content))
    return tuple(pictures)


def media_type_of(content: bytes) -> str | None:
    """None unless it begins and ends as a picture does, and declares a size within the limits."""
    try:
        if content.startswith(_PNG_START) and content.endswith(_PNG_END):
            media_type, sides = "image/png", struct.unpack_from(">II", content, len(_PNG_START))
        elif content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9"):
            media_type, sides = "image/jpeg", _sides_of_jpeg(content)
        else:
            return None
    except struct.error:
        return None
    fits = max(sides) <= SIDE and 0 < sides[0] * sides[1] <= PIXELS
    return media_type if fits else None


def _sides_of_jpeg(content: bytes) -> tuple[int, ...]:
    at = 2
    for _ in range(_JPEG_SEGMENTS if content.count(b"\xff\xda") <= JPEG_SCANS else 0):
        lead, kind, length = struct.unpack_from(">BBH", content, at)
        if lead != 0xFF:
            break
        if kind in _JPEG_FRAMES:
            return struct.unpack_from(">HH", content, at + 5)
        at += 2 + length
    return 0, 0
