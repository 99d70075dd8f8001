"""The start of a file, in the form in which a reviewer would read it."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from approvals import limits
from approvals.files.store import TeamFiles
from approvals.files.tables import first_rows, is_table
from approvals.queries.masks import Mask
from console.http.downloads import picture_type
from console.pages.listing import Listing, listings
from console.visible import symbol_for
from sandbox.blocks import Block, Language
from sandbox.manifest import Entry

TEXT_BYTES = 32 * 1024
TABLE_ROWS = 30
TABLE_COLUMNS = 50

_LANGUAGES = {".py": Language.PYTHON, ".sh": Language.SHELL, ".bash": Language.SHELL}


@dataclass(frozen=True)
class Preview:
    is_picture: bool = False
    listing: Listing | None = None
    rows: list[list[str]] = field(default_factory=list)
    text: str = ""
    is_cut: bool = False


def preview_of(
    entry: Entry, files: TeamFiles, mask: Mask, *, is_run: bool = False, must_decide: bool = False
) -> Preview:
    """`is_run` says that the request's code runs the file, whatever its name suggests."""
    suffix = PurePosixPath(entry.path).suffix.lower()
    language = _LANGUAGES.get(suffix, Language.SHELL if is_run else None)
    if picture_type(entry.path) and not language:
        return Preview(is_picture=True)
    limit = limits.CODE_BYTES if language else TEXT_BYTES
    with files.open(entry.sha256) as stored:
        text = stored.read(limit).decode(errors="replace")
    is_cut = entry.size > limit
    if not language and "\0" in text:
        return Preview()
    if not (is_run and must_decide):
        text = mask.start_of(text) if is_cut else mask.data(text)
    if not language and is_table(entry.path):
        return _table(text.removeprefix("\ufeff"), is_cut)
    # To a shell, a CR or a byte order mark is part of a word, so there the bytes stay as they are.
    if language is not Language.SHELL:
        text = with_lines_as_python_reads_them(text.removeprefix("\ufeff"))
    if language and text and text.count("\n") <= limits.CODE_LINES:
        return Preview(listing=listings([Block(language, text)], [], "file-")[0], is_cut=is_cut)
    return Preview(text=text.replace("\r", symbol_for("\r")), is_cut=is_cut)


def with_lines_as_python_reads_them(text: str) -> str:
    """Any file can be handed to a shell, so a CR stays to be marked unless it is a plain CRLF."""
    is_plain = text.count("\r") == text.count("\r\n") == text.count("\n") and "\\\r" not in text
    return text.replace("\r\n", "\n") if is_plain else re.sub("\r(?!\n)", "\r\n", text)


def _table(text: str, is_cut: bool) -> Preview:
    rows = first_rows(text, TABLE_ROWS + 1)
    is_cut |= len(rows) > TABLE_ROWS or any(len(row) > TABLE_COLUMNS for row in rows)
    return Preview(rows=[row[:TABLE_COLUMNS] for row in rows[:TABLE_ROWS]], is_cut=is_cut)
