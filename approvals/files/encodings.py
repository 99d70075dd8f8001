"""Reads text in the encodings that editors and spreadsheets save."""

import codecs
from contextlib import suppress

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decoded(data: bytes, *, is_whole: bool) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    marked = dict(zip(UTF16_MARKS, ("UTF-16LE", "UTF-16BE"), strict=True))
    for encoding in (marked.get(data[:2], "UTF-8"), "Windows-1252"):
        with suppress(UnicodeDecodeError):
            return codecs.getincrementaldecoder(encoding)().decode(data, is_whole), encoding
    return data.decode("latin-1"), "Latin-1"
