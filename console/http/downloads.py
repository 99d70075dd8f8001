"""Sends stored files in chunks, and never as anything that a browser would run."""

from collections.abc import AsyncIterator, Iterator
from pathlib import PurePosixPath

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from console.visible import visible

# Not SVG, which can hold scripts.
_PICTURES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
}


def picture_type(path: str) -> str | None:
    return _PICTURES.get(PurePosixPath(path).suffix.lower())


def download(chunks: Iterator[bytes], path: str, size: int | None = None) -> StreamingHttpResponse:
    picture = picture_type(path)
    response = StreamingHttpResponse(
        _off_the_loop(chunks), content_type=picture or "application/octet-stream"
    )
    name = " ".join(visible(PurePosixPath(path).name).split())
    response["Content-Disposition"] = content_disposition_header(not picture, name) or "attachment"
    response["Content-Security-Policy"] = "default-src 'none'; sandbox"
    if size is not None:
        response["Content-Length"] = size
    return response


async def _off_the_loop(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    # Under ASGI, Django would read a plain iterator into memory whole.
    next_chunk = sync_to_async(lambda: next(chunks, None))
    while (chunk := await next_chunk()) is not None:
        yield chunk
