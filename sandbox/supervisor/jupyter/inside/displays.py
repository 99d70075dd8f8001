"""What a cell displays: text is printed, a picture is saved, and a table is kept as text."""

from __future__ import annotations

import json
import sys
from html.parser import HTMLParser
from typing import Any

ROWS, COLUMNS, CELL_LENGTH = 70, 40, 200
TABLES, TABLES_BYTES = 20, 128 * 1024
_PICTURES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif"}
_HTML_LENGTH = 2_000_000
_CUT = "…"

Table = dict[str, list[list[str]]]


def tables_in(html: str) -> list[Table]:
    """Only their text. No markup leaves the sandbox."""
    reader = _Reader()
    reader.feed(html[:_HTML_LENGTH])
    return [table for table in reader.tables if table["head"] or table["body"]]


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[Table] = []
        self._part = "body"
        self._row: list[str] = []
        self._row_number = 0
        self._cell: int | None = None
        # For each column, the last row that a cell above it reaches down to.
        self._covered: dict[int, int] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self.tables.append({"head": [], "body": []})
            self._part, self._covered = "body", {}
        elif tag == "thead":
            self._part = "head"
        elif tag == "tr" and self.tables:
            self._begin_row(self.tables[-1][self._part])
        elif tag in ("td", "th"):
            spans = {name: int(n) for name, n in attrs if n and n.isdecimal() and len(n) < 6}
            self._begin_cell(spans.get("colspan") or 1, spans.get("rowspan") or 1)

    def handle_endtag(self, tag: str) -> None:
        if tag == "thead":
            self._part = "body"
        if tag in ("td", "th", "tr", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            text = self._row[self._cell] + data.encode(errors="replace").decode()
            self._row[self._cell] = text[: CELL_LENGTH - 1] + _CUT * (len(text) >= CELL_LENGTH)

    def _begin_row(self, rows: list[list[str]]) -> None:
        self._row, self._cell = [], None
        self._row_number += 1
        if len(rows) < ROWS:
            rows.append(self._row if len(rows) < ROWS - 1 else [_CUT])

    def _begin_cell(self, width: int, height: int) -> None:
        row = self._row
        while self._covered.get(len(row), 0) >= self._row_number:
            row.append("")
        self._cell = len(row)
        for column in range(len(row), min(len(row) + width, COLUMNS - 1)):
            self._covered[column] = self._row_number + height - 1
            row.append("")
        if self._cell == len(row):
            self._cell, row[COLUMNS - 1 :] = None, [_CUT]


class Displays:
    def __init__(self, pictures: Any) -> None:
        self._pictures = pictures
        self.tables: list[Table] = []

    def show(self, data: dict[str, Any]) -> None:
        if picture := next((kind for kind in _PICTURES if data.get(kind)), None):
            self._pictures.save(data[picture], _PICTURES[picture])
        elif text := data.get("text/markdown") or data.get("text/plain"):
            print(text)
        if isinstance(html := data.get("text/html"), str):
            for table in tables_in(html)[: TABLES - len(self.tables)]:
                if len(json.dumps([*self.tables, table])) <= TABLES_BYTES:
                    self.tables.append(table)

    def show_figures(self) -> None:
        """The hooks have made `show` save each as a file."""
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.show()
