"""What a model needs to write code for a file that it may not read: column names and types."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from approvals.files.encodings import decoded
from approvals.files.tables import NotATable, is_table, read_table

SAMPLE_BYTES = 64 * 1024
MAX_COLUMNS = 200
NAME_LENGTH = 80

# The first that fits every cell of a column is its type.
_TYPES = {
    "integer": re.compile(r"[+-]?(0|[1-9]\d*)"),
    "digits, some with leading zeros": re.compile(r"\d+"),
    "number": re.compile(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?"),
    "date": re.compile(r"(\d{1,2}|\d{4})[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ](\d{1,2}|\d{4})"),
    "number with commas or a sign such as % or $": re.compile(r"[+-]?[$£€₹]?[\d.,]*\d ?[%€]?"),
    "date and time": re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}[ T]\d{1,2}:\d\d.{0,20}"),
    "true or false": re.compile(r"true|false", re.IGNORECASE),
}
_MISSING = frozenset({"", "na", "n/a", "nan", "null", "none", "-", "?", "unknown", "missing"})
# Words that name a column, and that are hardly ever a cell's whole value.
_USUAL_NAMES = frozenset(
    """account address age amount balance category city code cost count country customer date
    department description email employee id key mobile name no number pay phone price quantity
    region salary score status time timestamp title total type units value year""".split()  # noqa: SIM905
)
_LIKE_DATA = re.compile(r"^[\W\d]+$|\d{3}.*\d{2}|@|://")
_YEAR = re.compile(r"(19|20)\d\d")
_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}


@dataclass(frozen=True)
class _Column:
    name: str
    cells: list[str]

    @property
    def type(self) -> str:
        fitting = (name for name, shape in _TYPES.items() if all(map(shape.fullmatch, self.cells)))
        return next(fitting, "text") if self.cells else "empty"

    @property
    def last_word(self) -> str:
        return re.split("[ _]", self.name.lower())[-1]

    @property
    def may_be_named_by_data(self) -> bool:
        if _YEAR.fullmatch(self.name):
            return any(map(_YEAR.fullmatch, self.cells))
        is_typed = any(shape.fullmatch(self.name) for shape in _TYPES.values())
        is_odd = len(self.name) > NAME_LENGTH or _LIKE_DATA.search(self.name)
        return bool(is_typed or is_odd or self.name in self.cells)


def outline_of(path: str, start: bytes) -> str:
    """Takes up to SAMPLE_BYTES of the file. It quotes no cell but those of a sure header."""
    text, encoding = decoded(start, is_whole=len(start) < SAMPLE_BYTES)
    text = text.removeprefix("\ufeff")
    try:
        if not is_table(path):
            raise NotATable
        table = read_table(text if len(start) < SAMPLE_BYTES else text.rpartition("\n")[0])
    except (NotATable, csv.Error):
        return "no outline, since it is not a CSV or TSV table"
    header, *rows = ([cell.strip() for cell in table.cells(row)] for row in table.rows)
    columns = [
        _Column(name, [row[index] for row in rows if row[index].lower() not in _MISSING])
        for index, name in enumerate(header[:MAX_COLUMNS])
    ]
    if _has_a_header(columns):
        listed = "columns " + ", ".join(f"{each.name!r} ({each.type})" for each in columns)
    else:
        types = ", ".join(each.type for each in columns)
        listed = f"its first row may be data, so it is not quoted; the columns are {types}"
    notes = [
        f"encoded as {encoding}" * (encoding != "UTF-8"),
        f"{table.width - MAX_COLUMNS:,} more columns" * (table.width > MAX_COLUMNS),
        f"separated by {_SEPARATORS[table.separator]}" if table.separator in _SEPARATORS else "",
        f"title rows above the table: {len(table.titles)}" * bool(table.titles),
    ]
    return "; ".join(filter(None, [listed, *notes]))


def _has_a_header(columns: Sequence[_Column]) -> bool:
    if any(each.may_be_named_by_data for each in columns):
        return False
    typed = [each for each in columns if each.type not in ("text", "empty")]
    above_numbers = [
        each for each in typed if each.name.lower() not in _MISSING and not each.name.isdigit()
    ]
    usual = [each for each in columns if each.last_word in _USUAL_NAMES]
    # One sign is not enough: a row can have "pending" for an amount, or live in Mexico City.
    return (
        len(above_numbers) + len(usual) > 1
        or any(each.name.lower() in _USUAL_NAMES for each in columns)
        or any("_" in each.name for each in (*above_numbers, *usual))
    )
