"""CSV that is safe to open in a spreadsheet, whoever wrote its text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mayrun_verify.words import head_and_tail

# Excel takes 32,767 UTF-16 units in a cell, and a character can be two of them.
CELL_LENGTH = 16_000
# Where a comma is the decimal sign, Excel starts cells at semicolons and line ends, even in quotes.
# Some spreadsheets skip blanks first, or take the full-width signs for the plain ones.
_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_A_FORMULA = re.compile(rf"[\s\0-\x1f\ufeff]*+{_SIGN}")
_BEFORE_A_FORMULA = re.compile(rf'[;\r\n](?="?{_SIGN})')
_PLAIN = re.compile(r'\w[^",;\r\n]{0,999}')
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def csv_table(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    yield csv_header(columns)
    yield from (csv_line(map(row.get, columns)) for row in rows)


def csv_header(columns: Sequence[str]) -> str:
    # The byte order mark makes spreadsheets read it as UTF-8.
    return "\ufeff" + csv_line(columns)


def csv_line(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values)) + "\r\n"


def _cell(value: object) -> str:
    if not (value and isinstance(value, str)):
        return "" if value is None else str(value)
    if _PLAIN.fullmatch(value):  # As most are.
        return value
    text = _BEFORE_A_FORMULA.sub(r"\g<0>'", head_and_tail(value, CELL_LENGTH))
    text = f"'{text}" if _A_FORMULA.match(value) else text
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
