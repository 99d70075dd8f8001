"""Reads CSV and TSV as people save them: any usual separator, empty rows, a title on top."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import PurePosixPath

# A row is kept as one string, which takes a fraction of a list's memory and can be a key.
JOINT = "\0"
MAX_CELLS = 2_000_000
MAX_COLUMNS = 1_000

_SEPARATORS = ",;\t|"
# A first line that tells Excel the separator.
_DECLARED = re.compile(rf'"?sep=([{_SEPARATORS}])"?[{_SEPARATORS}]*(?:\r\n?|\n)', re.IGNORECASE)
_SAMPLE_LENGTH = 32 * 1024
_SAMPLE_ROWS = 31
# A year is as likely to be a column's name.
_NUMBER = re.compile(r"(?!(19|20)\d\d$)-?\d+([.,]\d+)?")


class NotATable(Exception):
    """It cannot be read as one, or has too many cells to."""


@dataclass(frozen=True)
class Table:
    separator: str
    titles: list[str]
    # The header is the first. None has empty cells at its end.
    rows: list[str]
    width: int

    @property
    def header(self) -> list[str]:
        return self.cells(self.rows[0])

    @property
    def starts_with_data(self) -> bool:
        """Whether the first row has numbers just where the second has."""
        kinds = [[bool(_NUMBER.fullmatch(c)) for c in self.cells(row)] for row in self.rows[:2]]
        return any(kinds[0]) and kinds[0] == kinds[-1]

    def cells(self, row: str) -> list[str]:
        cells = row.split(JOINT)
        return cells + [""] * (self.width - len(cells))


def is_table(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in (".csv", ".tsv")


def declares_separator(text: str) -> bool:
    """A spreadsheet obeys such a first line, and does not count it as a row."""
    return bool(_DECLARED.match(text))


def rows_of(text: str, separator: str = "") -> Iterator[list[str]]:
    """Those that are not empty. With no separator, it finds one. Raises csv.Error."""
    if not separator and (declared := _DECLARED.match(text)):
        return _rows(text[declared.end() :], declared[1])
    return _rows(text, separator or _separator(text))


def count_titles(rows: Sequence[list[str]]) -> int:
    """The rows above the header. Each ends early, and has at most half the usual cells."""
    filled = [[at for at, cell in enumerate(row) if cell.strip()] or [0] for row in rows]
    if not filled:
        return 0
    cells, end = _usual([len(each) for each in filled]), _usual([each[-1] for each in filled])
    return len(list(takewhile(lambda each: each[-1] < end and 2 * len(each) <= cells, filled)))


def read_table(text: str) -> Table:
    separator = _separator(text)
    if JOINT in text or text.count(separator) > MAX_CELLS:
        raise NotATable
    try:
        rows = [JOINT.join(row).rstrip(JOINT) for row in _rows(text, separator)]
    except csv.Error:
        raise NotATable from None
    widths = [row.count(JOINT) + 1 for row in rows]
    if not rows or max(widths) > min(MAX_COLUMNS, MAX_CELLS // len(rows)):
        raise NotATable
    usual = _usual(widths)
    titles = len(list(takewhile(lambda width: width < usual, widths)))
    return Table(separator, rows[:titles], rows[titles:], max(widths))


def _usual(counts: Sequence[int]) -> int:
    return max(Counter(counts[:_SAMPLE_ROWS]).items(), key=lambda pair: pair[::-1])[0]


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=separator)
    return (row for row in rows if any(map(str.strip, row)))


def _separator(text: str) -> str:
    """The one that splits most rows, by the same and largest number."""
    if declared := _DECLARED.match(text):
        return declared[1]

    def regularity(separator: str) -> tuple[int, int]:
        rows = islice(_rows(text[:_SAMPLE_LENGTH], separator), _SAMPLE_ROWS)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=regularity)
