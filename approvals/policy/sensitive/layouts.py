"""Where the cells of a table's row are, as its header and its first rows show."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Protocol

from approvals.policy.sensitive.labels import Label, label_of
from approvals.policy.sensitive.text import SHORTEST

_WORD = re.compile(r"\S+")
_NAME_GOES_ON = re.compile(r"(?i:number|no\.?|#|code|security|insurance)|Card|Key|ID|Id|\(.*")
_LISTED = re.compile(r" *(?:[-*] |[0-9]{1,4}[.)] )? *(\S+(?: \S+)*)")
_QUOTED_CELL = {
    delimiter: re.compile(rf"""(?:^|[{delimiter}])( *"(?:[^"]|"")*" *|[^{delimiter}]*)""")
    for delimiter in "|\t;,"
}

_Span = tuple[int, int]
# By the column's place, in order.
_Labels = Mapping[int, Label]
Cell = tuple[int, int, Label]


class _Layout(Protocol):
    def cells(self, row: str, labels: _Labels) -> Iterator[Cell]: ...


class Columns(NamedTuple):
    """Those that have a label."""

    layout: _Layout
    labels: _Labels
    # Where the layout is weak evidence of a table, a plain word is not taken for a password.
    doubtful: bool

    def cells(self, row: str) -> Iterator[Cell]:
        return self.layout.cells(row, self.labels)


@dataclass(frozen=True)
class _Delimited:
    delimiter: str
    count: int
    # A list or a tuple, as Python prints one.
    bracketed: bool
    padded: bool

    def cells(self, row: str, labels: _Labels) -> Iterator[Cell]:
        cells = split(row, self.delimiter)
        if len(cells) != self.count:
            return
        lengths = [0, *accumulate(map(len, cells))]
        for place, label in labels.items():
            cell = cells[place]
            if len(cell) < SHORTEST or (cell[0] == " " and not self.padded):
                continue
            value = cell.strip(" []()," if self.bracketed else " ")
            if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'`":
                value = value[1:-1]
            elif place == self.count - 1:
                value = value.removesuffix("'").removesuffix('"')
            start = lengths[place] + place + cell.find(value)
            yield start, start + len(value), label


def split(row: str, delimiter: str) -> list[str]:
    return _QUOTED_CELL[delimiter].findall(row) if '"' in row else row.split(delimiter)


@dataclass(frozen=True)
class _Aligned:
    """Columns that line up with the right end of their name, as in pandas, or with the left."""

    names: list[_Span]
    right: list[bool]
    width: int | None

    def cells(self, row: str, labels: _Labels) -> Iterator[Cell]:
        if self.width is not None and len(row) != self.width:
            return
        for place, label in labels.items():
            start, end = self.names[place]
            if start >= len(row):
                return
            if not self.right[place]:
                limit = self.names[place + 1][0] if place + 1 < len(self.names) else len(row)
                end = start + len(row[start:limit].partition("  ")[0].rstrip())
            elif _ends_at(row, end):
                left = self.names[place - 1][1] if place else 0
                start = end - len(row[left:end].rpartition("  ")[2].lstrip())
            else:
                continue
            if _starts_at(row, start):
                yield start, end, label


def _ends_at(row: str, end: int) -> bool:
    return 0 < end <= len(row) and row[end - 1] != " " and row[end : end + 1] in ("", " ")


def _starts_at(row: str, start: int) -> bool:
    return 0 <= start < len(row) and row[start] != " " and (start == 0 or row[start - 1] == " ")


@dataclass(frozen=True)
class _Spaced:
    """Cells with a space between them, as `print(a, b)` gives."""

    count: int

    def cells(self, row: str, labels: _Labels) -> Iterator[Cell]:
        words = list(_WORD.finditer(row))
        if len(words) == self.count:
            yield from ((*words[place].span(), label) for place, label in labels.items())


@dataclass(frozen=True)
class _Listed:
    """One name, and under it a value a line: a list, an index, or a frame of one column."""

    last: bool

    def cells(self, row: str, labels: _Labels) -> Iterator[Cell]:
        if match := _LISTED.match(row, row.rfind("  ") + 1 if self.last else 0):
            yield *match.span(1), labels[0]


def listed(label: Label, is_frame: bool) -> Columns:
    return Columns(_Listed(is_frame), {0: label}, not is_frame)


def _labelled(layout: _Layout, names: list[str], doubtful: bool) -> list[Columns]:
    labels = {place: label for place, label in enumerate(map(label_of, names)) if label}
    return [Columns(layout, labels, doubtful)] if labels else []


def delimiter_of(header: str) -> str | None:
    best = max("|\t;,", key=header.count)
    return best if best in header else None


def is_one_name(header: str, rows: list[str]) -> bool:
    name = header.strip()
    if " " not in name:
        return True
    if "  " in name or "_" in name:
        return False
    if name[-1] == ":" or (len(_name_spans(header, rows[:1])) == 1 and not spaced(header, rows)):
        return True
    # "bank account" says more than "account" does, so it is one name.
    return label_of(name) not in (None, label_of(name.rpartition(" ")[2]))


def delimited(header: str, delimiter: str, rows: list[str]) -> list[Columns]:
    names = split(header, delimiter)
    bracketed = header.lstrip()[0] in "[("
    padded = delimiter != "," or ", " in header or header[0] == " "
    layout = _Delimited(delimiter, len(names), bracketed, padded)
    if not any(len(split(row, delimiter)) == len(names) for row in rows[:2]):
        return []
    doubtful = delimiter == "," and padded and not (bracketed and "'" in header)
    return _labelled(layout, [name.strip(" \"'[]") for name in names], doubtful)


def aligned(line: str, rows: list[str]) -> list[Columns]:
    header = line.rstrip(" \\")
    if len(rows) > 1 and " " not in rows[0] and len(rows[0]) < len(rows[1]):
        rows = rows[1:]  # the name of the index
    even = [row for row in rows if len(row) == len(rows[0])]
    # print("Rows:", frame) pushes the header to the right, and strip() pulls it to the left.
    if ": " in header.replace("Unnamed: ", ""):
        header = header.partition(": ")[2]
    elif line == header.lstrip() and rows[0][0].isdigit() and len(even) >= min(3, len(rows)):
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
    doubtful = not is_frame and "  " not in header.strip()
    return _labelled(layout, [header[start:end] for start, end in spans], doubtful)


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


def spaced(header: str, rows: list[str]) -> list[Columns]:
    names = header.split()
    if len(names) < 2 or _NAME_GOES_ON.fullmatch(names[-1]):
        return []
    if any(len(row.split()) != len(names) for row in rows[:2]):
        return []
    return _labelled(_Spaced(len(names)), names, True)
