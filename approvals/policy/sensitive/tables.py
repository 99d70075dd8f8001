"""Tables: which line is a header, which rows it heads, and where a row's cells are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

from approvals.policy.sensitive import labelled_values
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
from approvals.policy.sensitive.text import LONGEST, Marks, Sieve, Text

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
# Lines in one block that look like a header and are rows. After so many, so is the rest.
_MOST_REFUSED = 16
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
_WORD = re.compile(r"\S+")
_NAME_GOES_ON = re.compile(r"(?i:number|no\.?|#|code|security|insurance)|Card|Key|ID|Id|\(.*")
_PLAIN_WORD = re.compile(r"""[A-Za-z_.="'*-]+[,:)\]]*|[a-z_.]+\(.*|.*\(|.*[(\[].*[)\]][,:]?""")
# An index or none, and one value.
_FRAME_ROW = re.compile(r"(?:\S.*  )? *(?:\S+|[0-9+(A-Z][0-9A-Z() -]+)")
_LISTED = re.compile(r" *(?:[-*] |[0-9]{1,4}[.)] )? *(\S+(?: \S+)*)")
_QUOTED_CELL = {
    delimiter: re.compile(rf"""(?:^|[{delimiter}])( *"(?:[^"]|"")*" *|[^{delimiter}]*)""")
    for delimiter in "|\t;,"
}

_Span = tuple[int, int]


class _Layout(Protocol):
    def cell(self, row: str, column: int) -> _Span | None: ...


@dataclass(frozen=True)
class _Delimited:
    delimiter: str
    count: int
    # A list or a tuple, as Python prints one.
    bracketed: bool
    padded: bool

    def cell(self, row: str, column: int) -> _Span | None:
        cells = _split(row, self.delimiter)
        if len(cells) != self.count or (not self.padded and cells[column][:1] == " "):
            return None
        cell = cells[column]
        start = sum(map(len, cells[:column])) + column
        value = cell.strip(" []()," if self.bracketed else " ")
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'`":
            value = value[1:-1]
        elif column == self.count - 1:
            value = value.removesuffix("'").removesuffix('"')
        start += cell.find(value)
        return start, start + len(value)


def _split(row: str, delimiter: str) -> list[str]:
    return _QUOTED_CELL[delimiter].findall(row) if '"' in row else row.split(delimiter)


@dataclass(frozen=True)
class _Aligned:
    """Columns that line up with the right end of their name, as in pandas, or with the left."""

    names: list[_Span]
    right: list[bool]
    width: int | None

    def cell(self, row: str, column: int) -> _Span | None:
        start, end = self.names[column]
        if self.width is not None and len(row) != self.width:
            return None
        if self.right[column]:
            if not _ends_at(row, end):
                return None
            left = self.names[column - 1][1] if column else 0
            start = end - len(row[left:end].rpartition("  ")[2].lstrip())
            return (start, end) if _starts_at(row, start) else None
        if not _starts_at(row, start):
            return None
        limit = self.names[column + 1][0] if column + 1 < len(self.names) else len(row)
        return start, start + len(row[start:limit].partition("  ")[0].rstrip())


def _ends_at(row: str, end: int) -> bool:
    return 0 < end <= len(row) and row[end - 1] != " " and row[end : end + 1] in ("", " ")


def _starts_at(row: str, start: int) -> bool:
    return 0 <= start < len(row) and row[start] != " " and (start == 0 or row[start - 1] == " ")


@dataclass(frozen=True)
class _Spaced:
    """Cells with a space between them, as `print(a, b)` gives."""

    count: int

    def cell(self, row: str, column: int) -> _Span | None:
        words = list(_WORD.finditer(row))
        return words[column].span() if len(words) == self.count else None


@dataclass(frozen=True)
class _Listed:
    """One name, and under it a value a line: a list, an index, or a frame of one column."""

    last: bool

    def cell(self, row: str, column: int) -> _Span | None:
        match = _LISTED.match(row, row.rfind("  ") + 1 if self.last else 0)
        return match.span(1) if match else None


class _Column(NamedTuple):
    label: Label
    layout: _Layout
    place: int
    # Where the layout is weak evidence of a table, a plain word is not taken for a password.
    doubtful: bool = False


class _Table(NamedTuple):
    start: int
    end: int
    columns: list[_Column]


class Tables:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._marks = Marks(text, lambda *span: list(self._headers(_HEADER, *span)))
        # Far fewer, and enough for a text in which no number needs to know its label.
        self._marks_of_values = Marks(
            text, lambda *span: list(self._headers(_HEADER_OF_VALUES, *span))
        )
        self._tables: dict[int, _Table | None] = {}

    def values(self, block: int) -> Iterator[Hit]:
        text = self._text
        start, end = text.span(block)
        for table in filter(None, map(self._table, self._marks_of_values.around(block))):
            columns = [c for c in table.columns if c.label.topic in labelled_values.READABLE]
            if not columns:
                continue
            for at, row in text.lines(max(start, table.start), min(end, table.end)):
                for column in columns:
                    span = column.layout.cell(row, column.place)
                    if span and start <= at + span[0] < end:
                        yield from _value(column, at + span[0], row[span[0] : span[1]])

    def label_at(self, position: int) -> Label | None:
        mark = self._marks.before(position)
        table = None if mark is None else self._table(mark)
        if table is None or not table.start <= position < table.end:
            return None
        for at, row in self._text.lines(position, position + 1):
            for column in table.columns:
                span = column.layout.cell(row, column.place)
                if span and span[0] <= position - at < span[1]:
                    # A number inside a cell's sentence is not what the column is named for.
                    return None if " " in row[span[0] : position - at] else column.label
        return None

    def _headers(self, sieve: Sieve, start: int, end: int) -> Iterator[int]:
        text = self._text
        stop, refused = text.reach(end, LONGEST), 0
        while refused < _MOST_REFUSED and (line := sieve.first(text, start, stop)):
            if line[0] >= end:
                break
            start = line[1]
            header = text.plain[line[0] : start].rstrip()
            if not _has_label(header):
                continue
            if not self._is_row(line[0], header):
                yield line[0]
            elif (refused := refused + 1) > 3:
                start = _LINES_OF_NAMES.end_from(text, start, stop)

    def _is_row(self, start: int, line: str) -> bool:
        """A row of words is data, even if one of them is "card"."""
        text, delimiter = self._text, _delimiter(line)
        above_start, above = self._line_above(start)
        if _RULE.fullmatch(above):
            return False
        if delimiter is None:
            is_alike = len(above.rstrip()) == len(line) and "  " in line.strip()
        else:
            is_alike = len(_split(above, delimiter)) == len(_split(line, delimiter))
        if not is_alike:
            return False
        if _LINES_OF_NAMES.end_from(text, above_start, start) == start:
            return True
        # Under a row of values it may head the next table, if that has something to label.
        rows = self._first_rows(text.line_end(start) + 1, text.size)[:2]
        if not rows:
            return True
        for column in _delimited(line, delimiter, rows) if delimiter else _aligned(line, rows):
            for row in rows:
                span = column.layout.cell(row, column.place)
                if span and _NOT_A_WORD.search(row, *span):
                    return False
            if column.label.topic is Topic.PASSWORD:
                return False
        return True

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
        header = text.plain[start:header_end].rstrip("\r \\")
        rows = self._first_rows(header_end + 1, text.size)
        if not rows:
            return None
        columns, ending = self._columns(start, header, rows)
        if not columns:
            return None
        # Most end soon, and then no later block needs a search for the next header.
        near = min(text.size, header_end + _SHORT_TABLE)
        end = self._end(ending, header_end, near)
        if end < near:
            end = next(self._headers(_HEADER, header_end + 1, end), end)
        else:
            end = self._end(ending, header_end, self._marks.after(start) or text.size)
        return _Table(header_end + 1, end, columns)

    def _columns(self, start: int, header: str, rows: list[str]) -> tuple[list[_Column], Sieve]:
        """The columns that have a label, and what ends a table of this sort."""
        if delimiter := _delimiter(header):
            columns = _delimited(header, delimiter, rows)
            return columns, _NO_CELLS if columns and columns[0].doubtful else _NEW_PARAGRAPH
        label = label_of(header.strip(" :*#"))
        if label is None or not _is_one_name(header, rows):
            return _aligned(header, rows) or _spaced(header, rows), _EMPTY_LINE
        above = self._line_above(start)[1].rstrip(" \\")
        # The name of a frame's index stands on a line of its own, under the other names.
        beside = _aligned(above, rows) if above[:1] == " " and header[0] != " " else []
        is_frame = header[0] == " " and any(
            len(row) == len(header) and _FRAME_ROW.fullmatch(row) for row in rows[:2]
        )
        column = _Column(label, _Listed(is_frame), 0, not is_frame)
        return [column, *beside], _EMPTY_LINE if beside or is_frame else _SENTENCE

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


def _has_label(line: str) -> bool:
    """Whether a line of words can be a header, with a name that says something."""
    if len(line) > LONGEST or _CODE.match(line):
        return False
    if line.count("(") != line.count(")") or line.endswith("):") or _COMMENT.search(line):
        return False
    small_words = len(_SMALL_WORD.findall(line))
    if small_words and (small_words > 2 or not _TIGHT.search(line)):
        return False
    if delimiter := _delimiter(line):
        # A spreadsheet leaves empty columns at the end. In code, a comma there continues a list.
        cells = _split(line.strip("| " if ", " in line or line[0] == " " else "| ,;"), delimiter)
        names = [name.strip(" \"'") for name in cells]
    else:
        names = line.split()
        if len(names) > 4 and "_" not in line and not _TIGHT.search(line) and line[0] != " ":
            return False
        names += [f"{first} {second}" for first, second in pairwise(names)]
    if names[0].isdigit() or not all(names[1:]) or "NaN" in names:
        return False
    return any(map(label_of, names))


def _value(column: _Column, start: int, cell: str) -> Iterator[Hit]:
    if column.label.topic in SECRETS:
        is_plain = column.doubtful and (" " in cell or _PLAIN_WORD.fullmatch(cell[:200]))
        if is_plain and not labelled_values.looks_random(cell):
            return
        cell = cell.removesuffix("...").removesuffix("…")
    if hit := labelled_values.read(column.label, start, cell):
        yield hit


def _delimiter(header: str) -> str | None:
    best = max("|\t;,", key=header.count)
    return best if best in header else None


def _is_one_name(header: str, rows: list[str]) -> bool:
    name = header.strip()
    if " " not in name:
        return True
    if "  " in name or "_" in name:
        return False
    if name[-1] == ":" or (len(_name_spans(header, rows[:1])) == 1 and not _spaced(header, rows)):
        return True
    # "bank account" says more than "account" does, so it is one name.
    return label_of(name) not in (None, label_of(name.rpartition(" ")[2]))


def _delimited(header: str, delimiter: str, rows: list[str]) -> list[_Column]:
    names = _split(header, delimiter)
    bracketed = header.lstrip()[0] in "[("
    padded = delimiter != "," or ", " in header or header[0] == " "
    layout = _Delimited(delimiter, len(names), bracketed, padded)
    if not any(len(_split(row, delimiter)) == len(names) for row in rows[:2]):
        return []
    doubtful = delimiter == "," and padded and not (bracketed and "'" in header)
    labels = (label_of(name.strip(" \"'[]")) for name in names)
    return [_Column(label, layout, i, doubtful) for i, label in enumerate(labels) if label]


def _aligned(header: str, rows: list[str]) -> list[_Column]:
    if len(rows) > 1 and " " not in rows[0] and len(rows[0]) < len(rows[1]):
        rows = rows[1:]  # the name of the index
    even = [row for row in rows if len(row) == len(rows[0])]
    # print("Rows:", frame) pushes the header to the right, and strip() pulls it to the left.
    if ": " in header.replace("Unnamed: ", ""):
        header = header.partition(": ")[2]
    elif header[0] != " " and rows[0][0].isdigit() and len(even) >= min(3, len(rows)):
        moved = header.rjust(len(rows[0]))
        if all(_ends_at(rows[0], end) for _, end in _name_spans(moved, even)):
            header = moved
    is_even = len(rows[0]) == len(header)
    rows = even if is_even else rows[:2]
    spans = _name_spans(header, rows)
    right = [all(_ends_at(row, end) for row in rows) for _, end in spans]
    left = [any(_starts_at(row, start) for row in rows) for start, _ in spans]
    if len(spans) < 2 or not all(map(max, right, left)):
        return []
    is_frame = is_even and all(right)
    if not is_frame:
        right = [
            r and not all(_starts_at(row, s) for row in rows)
            for r, (s, _) in zip(right, spans, strict=True)
        ]
    layout = _Aligned(spans, right, len(header) if is_frame else None)
    labels = (label_of(header[start:end]) for start, end in spans)
    doubtful = not is_frame and "  " not in header.strip()
    return [_Column(label, layout, i, doubtful) for i, label in enumerate(labels) if label]


def _name_spans(header: str, rows: list[str]) -> list[_Span]:
    """One space may part two names or two words of one name. The rows tell which."""
    spans: list[_Span] = []
    for word in _WORD.finditer(header):
        start, end = word.span()
        if spans and start - spans[-1][1] == 1:
            parted = all(_ends_at(row, start - 1) for row in rows)
            if not parted or _NAME_GOES_ON.fullmatch(word[0]):
                start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _spaced(header: str, rows: list[str]) -> list[_Column]:
    names = header.split()
    if len(names) < 2 or _NAME_GOES_ON.fullmatch(names[-1]):
        return []
    if any(len(row.split()) != len(names) for row in rows[:2]):
        return []
    labels = map(label_of, names)
    return [_Column(label, _Spaced(len(names)), i, True) for i, label in enumerate(labels) if label]
