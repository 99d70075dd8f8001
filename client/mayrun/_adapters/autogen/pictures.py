"""A run's charts, for a model that can see. The code that drew them may be hostile."""

import asyncio
import io

from autogen_core import Image
from PIL import Image as Pillow

from mayrun._errors import MayrunError, logger
from mayrun._results import Result, files_for_the_model

PICTURES = 4
FILE_BYTES = 5 * 2**20
PIXELS = 25_000_000
SIDE = 10_000
# Models' APIs scale a larger picture down themselves, and some refuse one of over 5 MB.
SHOWN_SIDE = 1_200
# Each scan of a progressive JPEG is a pass over all its pixels. An honest one has about ten.
JPEG_SCANS = 32


async def pictures_of(result: Result) -> list[str | Image]:
    """Each picture, after its name."""
    files = [
        file
        for file in files_for_the_model(result)
        if file.path.lower().endswith((".png", ".jpg", ".jpeg")) and file.size <= FILE_BYTES
    ]
    parts: list[str | Image] = []
    for file in files[:PICTURES]:
        try:
            content = await file.read()
        except MayrunError as error:
            logger.warning("A picture could not be fetched for the model. %s", error)
            break
        if picture := await asyncio.to_thread(decoded, content):
            parts += [f"{file.path}:", picture]
    return parts


def decoded(content: bytes) -> Image | None:
    """Its pixels alone, on white and no larger than a model needs."""
    try:
        with Pillow.open(io.BytesIO(content), formats=["PNG", "JPEG"]) as opened:
            if max(opened.size) > SIDE or opened.width * opened.height > PIXELS:
                return None
            if opened.format != "PNG" and content.count(b"\xff\xda") > JPEG_SCANS:
                return None
            picture = opened.convert("RGBA")
        picture.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
    except Exception:  # noqa: BLE001  Pillow raises many kinds for a broken file.
        return None
    # AutoGen drops transparency, which would leave black text on black.
    page = Pillow.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    return Image(page)
