"""Runs in a throwaway sandbox, and prints the start of a workbook or a Parquet file as JSON.

Its libraries are the image's, so each is loaded only when a file needs it.
"""

from __future__ import annotations

import datetime
import io
import json
import sys
import time
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

# A real workbook unpacks to about ten times its size.
MOST_UNPACKED = 2048 * 1024 * 1024
MOST_GROWTH = 200
ALWAYS_UNPACKED = 32 * 1024 * 1024
# For all the sheets that do not say how long they are.
COUNTING_SECONDS = 2


class Caps(NamedTuple):
    sheets: int
    rows: int
    columns: int
    cell_length: int
    name_length: int
    # Of all cells together.
    length: int


class Unreadable(Exception):
    """With a `Problem` of `sandbox/sheets.py`."""


def report(path: str, **caps: int) -> None:
    warnings.simplefilter("ignore")
    try:
        found = read(Path(path), Caps(**caps))
    except Unreadable as problem:
        found = {"problem": str(problem)}
    except MemoryError:
        found = {"problem": "too_large"}
    except Exception:  # noqa: BLE001 (a damaged file can make a parser raise anything)
        found = {"problem": "damaged"}
    print("\n" + json.dumps(found, ensure_ascii=False).encode(errors="replace").decode())


def read(path: Path, caps: Caps) -> dict[str, Any]:
    """By its first bytes, since a workbook often has the other kind's suffix."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PARE":
        raise Unreadable("encrypted")
    if start == b"PAR1":
        return parquet(path, caps)
    return xlsx(path, caps) if start.startswith(b"PK") else xls(path, caps)


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise Unreadable(f"needs_{name.partition('.')[0]}") from None


def xlsx(path: Path, caps: Caps) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > min(MOST_UNPACKED, ALWAYS_UNPACKED + MOST_GROWTH * path.stat().st_size):
            raise Unreadable("too_large")
        names = archive.namelist()
        settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in names else b""
    # XlsxWriter stores 0 as each formula's value, and asks Excel to work out the real one.
    has_false_zeros = b'fullCalcOnLoad="1"' in settings
    # openpyxl would load these, which takes longer than most workbooks do.
    sys.modules.update(dict.fromkeys(("numpy", "PIL"), None))  # type: ignore[arg-type]
    book = Workbook(path, has_false_zeros)
    listed = [(each.title, each.sheet_state != "visible") for each in book.pages]
    deadline = time.monotonic() + COUNTING_SECONDS
    sheets = []
    for index, share in chosen(listed, caps):
        declared = book.pages[index].max_row
        sheets.append(sheet(*listed[index], book.rows(index, caps), declared, share, deadline))
    return {
        "sheets": sheets,
        "more_sheets": len(listed) - len(sheets),
        "has_macros": any(name.endswith("vbaProject.bin") for name in names),
    }


class Workbook:
    """openpyxl gives formulas or values, and reads all the text of a workbook for each.

    So the values are read only once a formula is to be shown.
    """

    def __init__(self, path: Path, has_false_zeros: bool) -> None:
        self._path = path
        self._unknown = (None, 0) if has_false_zeros else (None,)
        self.pages = self._open(data_only=False).worksheets
        self._values: Any = None

    def rows(self, index: int, caps: Caps) -> Iterator[list[Any]]:
        page = self.pages[index]
        # Or else a sheet that understates its size could hide the rest.
        page.reset_dimensions()
        value_rows, number_read, filled = None, 0, 0
        for number, cells in enumerate(page.iter_rows(), 1):
            # An array formula is an object, which has its text.
            row = [getattr(cell.value, "text", cell.value) for cell in cells]
            formulas = [at for at, cell in enumerate(cells) if cell.data_type == "f"]
            if formulas and filled < caps.rows:
                value_rows = value_rows or self._value_rows(index)
                while number_read < number:
                    values, number_read = next(value_rows), number_read + 1
                for at in formulas:
                    row[at] = row[at] if values[at] in self._unknown else values[at]
            filled += any(text_of(value).strip() for value in row)
            yield row

    def _value_rows(self, index: int) -> Any:
        self._values = self._values or self._open(data_only=True)
        page = self._values.worksheets[index]
        page.reset_dimensions()
        return page.iter_rows(values_only=True)

    def _open(self, *, data_only: bool) -> Any:
        load = library("openpyxl").load_workbook
        return load(self._path.open("rb"), read_only=True, data_only=data_only, keep_links=False)


def xls(path: Path, caps: Caps) -> dict[str, Any]:
    content = path.read_bytes()
    # A newer workbook with a password is wrapped in the older format.
    if "EncryptedPackage".encode("utf-16-le") in content:
        raise Unreadable("encrypted")
    xlrd = library("xlrd")
    try:
        book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), ragged_rows=True)
    except xlrd.XLRDError as error:
        raise Unreadable("encrypted" if "encrypted" in str(error) else "damaged") from None

    def value_of(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_900_000:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#ERROR")
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    listed = [(each.name, bool(each.visibility)) for each in book.sheets()]
    sheets = []
    for index, share in chosen(listed, caps):
        page = book.sheet_by_index(index)
        rows = ([value_of(cell) for cell in row] for row in page.get_rows())
        sheets.append(sheet(*listed[index], rows, page.nrows, share))
    return {
        "sheets": sheets,
        "more_sheets": len(listed) - len(sheets),
        "has_macros": "_VBA_PROJECT".encode("utf-16-le") in content,
    }


def parquet(path: Path, caps: Caps) -> dict[str, Any]:
    file = library("pyarrow.parquet").ParquetFile(path, buffer_size=64 * 1024)
    arrow, names = library("pyarrow"), file.schema_arrow.names

    def values_of(column: Any) -> Any:
        if arrow.types.is_timestamp(column.type):
            # Python's own times stop at microseconds.
            column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
        if arrow.types.is_float32(column.type):
            return [text and float(text) for text in column.cast(arrow.string()).to_pylist()]
        try:
            return column.to_pylist()
        except (ValueError, OverflowError):
            return column.cast(arrow.string()).to_pylist()

    def rows() -> Iterator[Iterable[Any]]:
        yield names
        wanted = names[: caps.columns] if len(names) > caps.columns else None
        for batch in file.iter_batches(caps.rows + 1, columns=wanted, use_threads=False):
            yield from zip(*map(values_of, batch.columns))  # noqa: B905 (Python 3.9)

    return {"sheets": [sheet("", False, rows(), file.metadata.num_rows + 1, caps)]}


def chosen(listed: list[tuple[str, bool]], caps: Caps) -> list[tuple[int, Caps]]:
    """Each with its share of the caps. Of too many, the first and the hidden ones are kept."""
    in_turn = sorted(range(len(listed)), key=lambda index: index > 0 and not listed[index][1])
    kept = sorted(in_turn[: caps.sheets])
    return [(index, caps._replace(length=caps.length // len(kept))) for index in kept]


def sheet(
    name: str,
    is_hidden: bool,
    rows: Iterable[Iterable[Any]],
    declared: int | None,
    caps: Caps,
    deadline: float = 0,
) -> dict[str, Any]:
    """`declared` is the number of its last row, if the file says."""
    kept: list[list[str]] = []
    room, width = caps.length, 0
    more: int | None = 0
    numbered = enumerate(rows, 1)
    for number, values in numbered:
        cells = [text_of(value)[: caps.cell_length] for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if not cells:
            continue
        room -= sum(map(len, cells[: caps.columns]))
        if len(kept) == caps.rows or room < 0:
            is_told = declared is not None and declared >= number
            more = (declared or 0) - number + 1 if is_told else count(numbered, deadline)
            break
        width = max(width, len(cells))
        kept.append(cells[: caps.columns])
    return {
        "name": name[: caps.name_length],
        "is_hidden": is_hidden,
        "rows": kept,
        "more_rows": more,
        "more_columns": max(0, width - caps.columns),
    }


def count(rest: Iterable[object], deadline: float) -> int | None:
    """With the row that was just read."""
    found = 1
    for _ in rest:
        if time.monotonic() > deadline:
            return None
        found += 1
    return found


def text_of(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        # With every digit of a whole number, so that masking can tell a card's.
        return str(int(value)) if value.is_integer() and abs(value) < 1e20 else f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, (dict, list)):
        return json.dumps(value, default=text_of, ensure_ascii=False)
    return str(value)
