"""A run's charts, for a model that can see. The code that drew them may be hostile."""

import asyncio
import io

from autogen_core import Image
from PIL import Image as Pillow

from mayrun._adapters.pictures import JPEG_SCANS, PIXELS, fetched
from mayrun._results import Result

FILE_BYTES = 5 * 2**20
SIDE = 10_000
# Models' APIs scale a larger picture down themselves, and some refuse one of over 5 MB.
SHOWN_SIDE = 1_200


async def pictures_of(result: Result) -> list[str | Image]:
    """Each picture, after its name."""
    parts: list[str | Image] = []
    async for path, content in fetched(result, FILE_BYTES):
        if picture := await asyncio.to_thread(decoded, content):
            parts += [f"{path}:", picture]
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
