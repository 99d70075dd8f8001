"""Which of a run's files a model may be shown. Each adapter checks their bytes in its own way."""

from collections.abc import AsyncIterator, Awaitable, Callable

from mayrun._errors import MayrunError, logger
from mayrun._results import File, Result, files_for_the_model

PICTURES = 4
PIXELS = 25_000_000
# Each scan of a progressive JPEG is a pass over all its pixels. An honest one has about ten.
JPEG_SCANS = 32


async def fetched(
    result: Result, most_bytes: int, read: Callable[[File], Awaitable[bytes]] = File.read
) -> AsyncIterator[tuple[str, bytes]]:
    """The path and content of each file that is named as a picture."""
    files = [
        file
        for file in files_for_the_model(result)
        if file.path.lower().endswith((".png", ".jpg", ".jpeg")) and file.size <= most_bytes
    ]
    for file in files[:PICTURES]:
        try:
            content = await read(file)
        except MayrunError as error:
            logger.warning("A picture could not be fetched for the model. %s", error)
            return
        yield file.path, content
