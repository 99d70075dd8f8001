"""The start of a file, in the form in which a reviewer would read it."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath

from approvals import limits
from approvals.files.encodings import decoded
from approvals.files.store import Files
from approvals.files.tables import is_table, rows_of
from approvals.policy.sensitive.masking import joined, without_loose_end
from approvals.queries.masks import Mask
from approvals.queries.previews import Progress
from console.http.downloads import picture_type
from console.pages.listing import Listing, listings, pieces_of
from console.pages.sheets import PROBLEMS, ShownSheet, masked_csv, sheets_in, shown_sheet
from console.visible import symbol_for
from sandbox import sheets
from sandbox.blocks import Block, Language
from sandbox.manifest import Entry
from sandbox.profiles import MIB

TEXT_BYTES = 32 * 1024
TABLE_BYTES = 96 * 1024
# The rows of a larger table are not counted.
COUNTED_BYTES = 16 * MIB

_LANGUAGES = {".py": Language.PYTHON, ".sh": Language.SHELL, ".bash": Language.SHELL}


@dataclass(frozen=True)
class Preview:
    is_picture: bool = False
    listing: Listing | None = None
    sheets: list[ShownSheet] = field(default_factory=list)
    text: str = ""
    is_cut: bool = False
    notes: tuple[str, ...] = ()
    # The rest is for a file that a sandbox reads.
    is_awaited: bool = False
    problem: str = ""
    may_try_again: bool = False


def preview_of(
    entry: Entry, files: Files, mask: Mask, *, is_run: bool = False, must_decide: bool = False
) -> Preview:
    """`is_run` says that the request's code runs the file, whatever its name suggests."""
    suffix = PurePosixPath(entry.path).suffix.lower()
    if language := _LANGUAGES.get(suffix, Language.SHELL if is_run else None):
        return _of_code(entry, files, language, mask, is_masked=not (is_run and must_decide))
    if picture_type(entry.path):
        return Preview(is_picture=True)
    limit = TABLE_BYTES if is_table(entry.path) else TEXT_BYTES
    text, encoding = _start_of(entry, files, limit)
    if "\0" in text:
        return Preview()
    is_cut = entry.size > limit
    notes = (f"It is read here as {encoding}.",) * (encoding != "UTF-8")
    if is_table(entry.path):
        with suppress(csv.Error):
            if table := _table(masked_csv(text, mask, is_cut=is_cut), entry, files):
                return Preview(sheets=[table], notes=notes)
    text = mask.start_of(text) if is_cut else mask.data(text)
    text = with_lines_as_python_reads_them(text).replace("\r", symbol_for("\r"))
    return Preview(text=text, is_cut=is_cut, notes=notes)


def needs_a_sandbox(entry: Entry, files: Files) -> bool:
    """Many a program saves plain text or HTML under the name of a workbook."""
    return sheets.is_read_here(entry.path) and "\0" in _start_of(entry, files, TEXT_BYTES)[0]


def preview_from(progress: Progress, mask: Mask) -> Preview:
    if progress.failure:
        return Preview(problem=progress.failure, may_try_again=True)
    if (reading := progress.reading) is None:
        return Preview(is_awaited=True)
    if reading.problem:
        return Preview(problem=PROBLEMS[reading.problem])
    notes = ("It has macros, which are neither run nor shown.",) * reading.has_macros
    if more := reading.more_sheets:
        notes += (f"{more:,} more sheet{' is' if more == 1 else 's are'} not shown.",)
    notes += ("A download is not masked, and goes on the record.",)
    return Preview(sheets=sheets_in(reading, mask), notes=notes)


def with_lines_as_python_reads_them(text: str) -> str:
    """Any file can be handed to a shell, so a CR stays to be marked unless it is a plain CRLF."""
    is_plain = text.count("\r") == text.count("\r\n") == text.count("\n") and "\\\r" not in text
    return text.replace("\r\n", "\n") if is_plain else re.sub("\r(?!\n)", "\r\n", text)


def _of_code(
    entry: Entry, files: Files, language: Language, mask: Mask, *, is_masked: bool
) -> Preview:
    with files.open(entry.sha256) as stored:
        text = stored.read(limits.CODE_BYTES).decode(errors="replace")
    is_cut = entry.size > limits.CODE_BYTES
    if is_masked:
        (pieces,) = pieces_of([text], mask)
        text = joined(without_loose_end(pieces) if is_cut else pieces, mask.hides_in_data)
    # To a shell, a CR or a byte order mark is part of a word, so there the bytes stay as they are.
    if language is not Language.SHELL:
        text = with_lines_as_python_reads_them(text.removeprefix("\ufeff"))
    if text and text.count("\n") <= limits.CODE_LINES:
        (listing,) = listings(mask.session.team_id, [Block(language, text)], [], "file-")
        return Preview(listing=listing, is_cut=is_cut)
    return Preview(text=text.replace("\r", symbol_for("\r")), is_cut=is_cut)


def _start_of(entry: Entry, files: Files, limit: int) -> tuple[str, str]:
    with files.open(entry.sha256) as stored:
        text, encoding = decoded(stored.read(limit), is_whole=entry.size <= limit)
    return text.removeprefix("\ufeff"), encoding


def _table(masked: str, entry: Entry, files: Files) -> ShownSheet | None:
    rows = list(islice(rows_of(masked), sheets.ROWS + 1))
    if entry.size <= TABLE_BYTES and len(rows) <= sheets.ROWS:
        return shown_sheet(rows, 0) if rows else None
    # The last is one too many, or is cut short.
    if not (rows := rows[:-1]):
        return None
    more = None
    if entry.size <= COUNTED_BYTES:
        with suppress(csv.Error):
            whole = rows_of(_start_of(entry, files, COUNTED_BYTES)[0])
            more = sum(1 for _ in islice(whole, len(rows), None))
    return shown_sheet(rows, more)
