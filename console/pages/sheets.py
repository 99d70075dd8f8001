"""The first rows of a table, masked. A workbook's sheet is shown as the CSV that it would save."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from approvals.files.tables import count_titles, rows_of
from approvals.policy.sensitive.masking import Piece, without_loose_end
from approvals.queries.masks import Mask
from sandbox import sheets
from sandbox.sheets import CELL_LENGTH, COLUMNS, ROWS, Problem, Reading

_LACKS = "The sandbox's image has no {}, which reads this kind of file."
PROBLEMS = {
    Problem.DAMAGED: "It is damaged, or is not the kind of file that its name says.",
    Problem.ENCRYPTED: "It is encrypted, and Mayrun has no password for it.",
    Problem.TOO_LARGE: "It unpacks to more than a sandbox can hold, as a zip bomb does.",
    Problem.TOO_SLOW: f"A sandbox could not read it within {sheets.SECONDS} seconds.",
    Problem.NEEDS_OPENPYXL: _LACKS.format("openpyxl"),
    Problem.NEEDS_XLRD: _LACKS.format("xlrd"),
    Problem.NEEDS_PYARROW: _LACKS.format("pyarrow"),
}


@dataclass(frozen=True)
class ShownSheet:
    titles: list[str]
    header: list[str]
    rows: list[list[str]]
    # None if there are more, but too many to count.
    more_rows: int | None = 0
    more_columns: int = 0
    name: str = ""
    is_hidden: bool = False

    @property
    def extent(self) -> str:
        """Titles and the header count as no rows."""
        rows = _part_of(len(self.rows), self.more_rows, "row")
        return f"{rows}, {_part_of(len(self.header), self.more_columns, 'column')}".capitalize()


def shown_sheet(
    rows: Sequence[list[str]], more_rows: int | None, more_columns: int = 0
) -> ShownSheet:
    """Takes up to ROWS rows, which were masked as one text."""
    start = count_titles(rows)
    width = max((i for row in rows for i, cell in enumerate(row, 1) if cell.strip()), default=0)
    more_columns += max(0, width - COLUMNS)
    width = COLUMNS if more_columns else width
    titles = ["  ".join(filter(str.strip, row)) for row in rows[:start]]
    header, *body = [row[:width] + [""] * (width - len(row)) for row in rows[start:]] or [[]]
    return ShownSheet(titles, header, body, more_rows, more_columns)


def sheets_in(reading: Reading, mask: Mask) -> list[ShownSheet]:
    shown = []
    for sheet in reading.sheets:
        # Half of a value would pass for none.
        rows = _masked([[_closed(cell, mask) for cell in row] for row in sheet.rows], mask)
        table = shown_sheet(rows, sheet.more_rows, sheet.more_columns)
        shown.append(replace(table, name=mask.data(sheet.name), is_hidden=sheet.is_hidden))
    return shown


def masked_csv(text: str, mask: Mask, *, is_cut: bool = False) -> str:
    """A value can take in its cell's quote. Without that, the cell would swallow the next rows."""

    def shown(piece: Piece) -> str:
        if isinstance(piece, str):
            return piece
        if not mask.hides_in_data(piece):
            return piece.text
        opening = piece.text.startswith('"')
        return '"' * opening + piece.masked + '"' * ((piece.text.count('"') - opening) % 2)

    pieces = mask.masker.pieces(text)
    return "".join(map(shown, without_loose_end(pieces) if is_cut else pieces))


def _closed(cell: str, mask: Mask) -> str:
    return cell if len(cell) < CELL_LENGTH else f"{mask.start_of(cell).removesuffix('…')}…"


def _masked(rows: Sequence[list[str]], mask: Mask) -> list[list[str]]:
    """Masking reads a column by its header, so the rows go to it together."""
    return list(islice(rows_of(masked_csv(_as_csv(rows), mask), ","), ROWS))


def _as_csv(rows: Sequence[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(zip(*zip_longest(*rows, fillvalue=""), strict=True))
    return text.getvalue()


def _part_of(shown: int, more: int | None, unit: str) -> str:
    total = shown + (more or 0)
    counted = f"{total:,} {unit}{'s' * (total != 1)}"
    if more is None:
        return f"first {counted} of many"
    return f"first {shown:,} of {counted}" if more else counted
