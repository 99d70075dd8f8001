"""Tables: which line is a header, and which rows it heads."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from approvals.policy.sensitive import labelled_values, layouts
from approvals.policy.sensitive.kinds import Hit
from approvals.policy.sensitive.labels import (
    NUMBER_STEMS,
    SECRET_STEMS,
    SECRETS,
    STEMS,
    Label,
    Topic,
    label_of,
)
from approvals.policy.sensitive.layouts import Cell, Columns, delimiter_of, split
from approvals.policy.sensitive.text import LONGEST, SHORTEST, Marks, Sieve, Text

# A header holds names. It has digits only as in `q1`, `2024` or `7d_mean`, so no row of values.
_NAMES = (
    r"""(?:[A-Za-z_ \t,;|"'#%()/.\[\]*?$&<>+-]|[A-Za-z_<>][0-9]+|: 0"""
    r"""|[ ,;|\t"](?:[0-9]\b|20[0-9]{2}(?:-[0-9]{2}\b)?|[0-9]{1,2}[a-z]{1,2}_))*"""
)
_TITLE = "(?:[A-Za-z ]+: )?"
_HEADER, _HEADER_OF_VALUES = (
    Sieve(rf"(?m)^{_TITLE}{_NAMES}(?i:{stems})[0-9]?{_NAMES}[:\\]? *\r*$")
    for stems in (STEMS, f"{SECRET_STEMS}|{NUMBER_STEMS}")
)
_LINES_OF_NAMES = Sieve(rf"(?:{_NAMES}\r*\n)*")
# After so many tables in one block, a header that comes again has the columns that it had.
_FEW_TABLES = 16
# For one block, in lines tried. Only lines of a few letters each, and little else, use it up.
_BUDGET, _COST_OF_HEADER, _COST_OF_ROW = 600, 4, 12
_SHORT_TABLE = 1000
# An empty line alone is no end: a loop that prints a file's lines puts one after each.
_NEW_PARAGRAPH = Sieve(r"\n\r*\n[^,;|\t\n]*[A-Za-z][^,;|\t\n]*(?:\n|$)")
_NO_CELLS = Sieve(r"\n[^,;|\t\n]*[A-Za-z][^,;|\t\n]*(?:\n|$)")
_EMPTY_LINE = Sieve(r"\n *\r*\n")
_SENTENCE = Sieve(r"(?m)[A-Za-z]{2}:? [A-Za-z]{2}|\n *\r*\n")

_SMALL_WORD = re.compile(
    r" (?<=[^ ] )(?:the|is|are|was|an?|and|or|that|with|you|be|it|in|if|to|as|by|not|for) "
)
_CODE = re.compile(r" *(?:def|class|if|elif|for|while|with|return|from|import|raise|except) [\w(]")
_COMMENT = re.compile("  # [a-z]+ [a-z]")
_TIGHT = re.compile(r"[^ .]  |[Nn]o\.  |[,;|][^ ]|\||\t")
_NOT_A_WORD = re.compile("[0-9@]")
_RULE = re.compile(r"[^A-Za-z0-9]*")
_PLAIN_WORD = re.compile(r"""[A-Za-z_.="'*-]+[,:)\]]*|[a-z_.]+\(.*|.*\(|.*[(\[].*[)\]][,:]?""")
# An index or none, and one value.
_FRAME_ROW = re.compile(r"(?:\S.*  )? *(?:\S+|[0-9+(A-Z][0-9A-Z() -]+)")


class _Table(NamedTuple):
    start: int
    end: int
    columns: list[Columns]
    ending: Sieve


class Tables:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._marks = Marks(text, self._headers)
        # Enough for a text in which no number needs to know its label.
        self._marks_near_values = Marks(text, self._headers_near_values)
        self._tables: dict[int, _Table | None] = {}
        self._repeats: dict[int, int] = {}
        self._last_row: tuple[int, list[Cell]] = -1, []

    def values(self, block: int) -> Iterator[Hit]:
        text = self._text
        start, end = text.span(block)
        for table in filter(None, map(self._table, self._marks_near_values.around(block))):
            for layout, labels, doubtful in table.columns:
                labels = {i: x for i, x in labels.items() if x.topic in labelled_values.READABLE}
                if not labels:
                    continue
                for at, row in text.lines(max(start, table.start), min(end, table.end)):
                    for low, high, label in layout.cells(row, labels):
                        if high - low < SHORTEST or not start <= at + low < end:
                            continue
                        if hit := _value(label, doubtful, at + low, row[low:high]):
                            yield hit

    def label_at(self, position: int) -> Label | None:
        text = self._text
        mark = self._marks.before(position)
        table = None if mark is None else self._table(mark)
        if table is None or not table.start <= position < table.end:
            return None
        at = text.line_start(position)
        if position - at >= LONGEST:
            return None
        if self._last_row[0] != at:
            row = text.plain[at : text.line_end(at, 2 * LONGEST)].rstrip("\r ")
            self._last_row = at, sorted(cell for c in table.columns for cell in c.cells(row))
        cells = self._last_row[1]
        if not (index := bisect_right(cells, position - at, key=itemgetter(0))):
            return None
        low, high, label = cells[index - 1]
        # A number inside a cell's sentence is not what the column is named for.
        return (
            label if position < at + high and " " not in text.plain[at + low : position] else None
        )

    def _headers_near_values(self, start: int, end: int) -> list[int]:
        text = self._text
        lines = _HEADER_OF_VALUES.spans(text, start, text.reach(end, LONGEST))
        for tried, (low, high) in enumerate(lines):
            if tried == _BUDGET or _has_label(text.plain[low:high].rstrip()):
                return self._marks.within(text.block_at(start))
        return []

    def _headers(self, start: int, end: int) -> list[int]:
        text = self._text
        stop, refused, budget = text.reach(end, LONGEST), 0, _BUDGET
        marks: list[int] = []
        seen: dict[str, int] = {}
        while budget > 0 and (line := _HEADER.first(text, start, stop)):
            mark, start = line
            if mark >= end:
                break
            header = text.plain[mark:start].rstrip()
            budget -= 1
            if len(marks) >= _FEW_TABLES and header in seen:
                self._repeats[mark] = seen[header]
                marks.append(mark)
            elif not _has_label(header):
                continue
            elif not self._is_row(mark, header):
                seen[header], budget = mark, budget - _COST_OF_HEADER
                marks.append(mark)
            else:
                refused, budget = refused + 1, budget - _COST_OF_ROW
                if refused > 3:
                    start = _LINES_OF_NAMES.end_from(text, start, stop)
        return marks

    def _is_row(self, start: int, line: str) -> bool:
        """A row of words is data, even if one of them is "card"."""
        text, delimiter = self._text, delimiter_of(line)
        above_start, above = self._line_above(start)
        if _RULE.fullmatch(above):
            return False
        if delimiter is None:
            is_alike = len(above.rstrip()) == len(line) and "  " in line.strip()
        else:
            is_alike = len(split(above, delimiter)) == len(split(line, delimiter))
        if not is_alike:
            return False
        # A spreadsheet pads a title with empty cells, to the width of its table.
        is_titled = delimiter and above.endswith(delimiter) and _filled(above) < _filled(line)
        if not is_titled and _LINES_OF_NAMES.end_from(text, above_start, start) == start:
            return True
        # Under a title or a row of values it may head a table, if that has something to label.
        rows = self._first_rows(text.line_end(start) + 1, text.size)[:2]
        if not rows:
            return True
        found = (
            layouts.delimited(line, delimiter, rows) if delimiter else layouts.aligned(line, rows)
        )
        return not any(
            any(label.topic is Topic.PASSWORD for label in columns.labels.values())
            or any(
                _NOT_A_WORD.search(row, *cell[:2]) for row in rows for cell in columns.cells(row)
            )
            for columns in found
        )

    def _line_above(self, start: int) -> tuple[int, str]:
        above = self._text.line_start(max(0, start - 1))
        return above, self._text.plain[above:start].rstrip("\r\n")

    def _table(self, start: int) -> _Table | None:
        if start not in self._tables:
            self._tables[start] = self._read(start)
        return self._tables[start]

    def _read(self, start: int) -> _Table | None:
        text = self._text
        header_end = text.line_end(start)
        # Most end soon, and then no later block needs a search for the next header.
        near = min(text.size, header_end + _SHORT_TABLE)
        following = self._marks.between(start, near)
        if following is not None and following - header_end - 1 <= SHORTEST:
            return None
        if start in self._repeats and (earlier := self._table(self._repeats[start])):
            columns, ending = earlier.columns, earlier.ending
        elif rows := self._first_rows(header_end + 1, text.size):
            columns, ending = self._columns(start, text.plain[start:header_end].rstrip("\r"), rows)
        else:
            return None
        if not columns:
            return None
        end = self._end(ending, header_end, following or near)
        if following is None and end == near:
            end = self._end(ending, header_end, self._marks.after(start) or text.size)
        return _Table(header_end + 1, end, columns, ending)

    def _columns(self, start: int, line: str, rows: list[str]) -> tuple[list[Columns], Sieve]:
        """The columns that have a label, and what ends a table of this sort."""
        header = line.rstrip(" \\")
        if delimiter := delimiter_of(header):
            columns = layouts.delimited(header, delimiter, rows)
            return columns, _NO_CELLS if columns and columns[0].doubtful else _NEW_PARAGRAPH
        label = label_of(header.strip(" :*#"))
        if label is None or not layouts.is_one_name(header, rows):
            return layouts.aligned(line, rows) or layouts.spaced(header, rows), _EMPTY_LINE
        above = self._line_above(start)[1].rstrip(" \\")
        # The name of a frame's index stands on a line of its own, under the other names.
        if above[:1] == " " != header[0]:
            beside = layouts.aligned(above, rows)
            if beside or len(above) == len(rows[0]) <= len(line):
                return [layouts.listed(label, False), *beside], _EMPTY_LINE
        is_frame = header[0] == " " and any(
            len(row) == len(header) and _FRAME_ROW.fullmatch(row) for row in rows[:2]
        )
        return [layouts.listed(label, is_frame)], _EMPTY_LINE if is_frame else _SENTENCE

    def _end(self, ending: Sieve, start: int, end: int) -> int:
        quotes = 0
        for found, _ in ending.spans(self._text, start, end):
            # A quoted cell may hold paragraphs.
            if ending is _NEW_PARAGRAPH:
                quotes += self._text.plain.count('"', start, found)
            if quotes % 2 == 0:
                return self._text.line_start(found + 1)
            start = found
        return end

    def _first_rows(self, start: int, end: int) -> list[str]:
        rows: list[str] = []
        for _ in range(8):
            if start >= end or len(rows) == 5:
                break
            line_end = self._text.line_end(start)
            row = self._text.plain[start:line_end].rstrip()
            if not row and rows:
                break
            if not _RULE.fullmatch(row):
                rows.append(row)
            start = line_end + 1
        return rows


def _filled(line: str) -> int:
    return len(re.findall(r"[^,;|\t]+", line))


def _has_label(line: str) -> bool:
    """Whether a line of words can be a header, with a name that says something."""
    if len(line) > LONGEST or _CODE.match(line):
        return False
    if line.count("(") != line.count(")") or line.endswith("):") or _COMMENT.search(line):
        return False
    small_words = len(_SMALL_WORD.findall(line))
    if small_words and (small_words > 2 or not _TIGHT.search(line)):
        return False
    if delimiter := delimiter_of(line):
        # A spreadsheet leaves empty columns at the end. In code, a comma there continues a list.
        cells = split(line.strip("| " if ", " in line or line[0] == " " else "| ,;"), delimiter)
        names = [name.strip(" \"'") for name in cells]
    else:
        names = line.split()
        if len(names) > 4 and "_" not in line and not _TIGHT.search(line) and line[0] != " ":
            return False
        names += [f"{first} {second}" for first, second in pairwise(names)]
    if names[0].isdigit() or not all(names[1:]) or "NaN" in names:
        return False
    return any(map(label_of, names))


def _value(label: Label, doubtful: bool, start: int, cell: str) -> Hit | None:
    if label.topic in SECRETS:
        is_plain = doubtful and (" " in cell or _PLAIN_WORD.fullmatch(cell[:200]))
        if is_plain and not labelled_values.looks_random(cell):
            return None
        cell = cell.removesuffix("...").removesuffix("…")
    return labelled_values.read(label, start, cell)
