"""Frames in pandas' "split" form: a list of the columns' names, and later a list of rows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from approvals.policy.sensitive import labelled_values
from approvals.policy.sensitive.kinds import Hit
from approvals.policy.sensitive.labels import Label, label_of
from approvals.policy.sensitive.text import LONGEST, Marks, Sieve, Text

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_COLUMNS = Sieve(r"""columns["']: ?\[\s*["']""")
_DATA = Sieve(r"""(?:data|rows)["']: ?\[\s*\[""")
_ROWS = Sieve(rf"""(?:\[(?:{_STRING}|[^\[\]"'])*\][\s,]*)*""")
_ROW_START = re.compile(r"\],\s*(?=\[)")
# A string, or anything else up to the next comma, or the end of a list.
_ITEM = re.compile(rf"""(?<!\\)({_STRING})|[^\s,\[\]"'(]+(?:\([^()]{{0,99}}\))?|\]""")


class _Frame(NamedTuple):
    start: int
    end: int
    labels: list[Label | None]


class SplitFrames:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._marks = Marks(text, self._find)
        self._frames: dict[int, _Frame | None] = {}
        self._cells: dict[int, dict[int, tuple[int, Label]]] = {}

    def values(self, block: int) -> Iterator[Hit]:
        for start, (end, label) in self._in_block(block).items():
            if hit := labelled_values.read(label, start, self._text.written[start:end]):
                yield hit

    def label_at(self, position: int) -> Label | None:
        cell = self._in_block(self._text.block_at(position)).get(position)
        return cell[1] if cell else None

    def _in_block(self, block: int) -> dict[int, tuple[int, Label]]:
        """The end and the label of each cell that has one, by its start."""
        if block not in self._cells:
            start, end = self._text.span(block)
            self._cells[block] = {
                low: (high, label)
                for frame in filter(None, map(self._frame, self._marks.around(block)))
                for low, high, label in self._labelled(frame, start, end)
                if start <= low < end
            }
        return self._cells[block]

    def _labelled(self, frame: _Frame, start: int, end: int) -> Iterator[tuple[int, int, Label]]:
        if frame.end <= start:
            return
        at, stop = frame.start, min(frame.end, end + LONGEST)
        if at < start - LONGEST:
            first = _ROW_START.search(self._text.plain, start - LONGEST, stop)
            at = first.end() if first else stop
        for row in self._lists(at, stop):
            if len(row) == len(frame.labels):
                for (low, high), label in zip(row, frame.labels, strict=True):
                    if label:
                        yield low, high, label
            if row and row[-1][1] >= end:
                return

    def _lists(self, start: int, end: int) -> Iterator[list[tuple[int, int]]]:
        items: list[tuple[int, int]] = []
        for item in _ITEM.finditer(self._text.written, start, end):
            if item[0] == "]":
                yield items
                items = []
            else:
                quoted = item[1] is not None
                items.append((item.start() + quoted, item.end() - quoted))

    def _find(self, start: int, end: int) -> list[int]:
        spans = _COLUMNS.spans(self._text, max(0, start - 100), end)
        return [high - 1 for _, high in spans if high > start]

    def _frame(self, mark: int) -> _Frame | None:
        if mark not in self._frames:
            self._frames[mark] = self._read(mark)
        return self._frames[mark]

    def _read(self, mark: int) -> _Frame | None:
        text = self._text
        limit = self._marks.after(mark) or text.size
        data = _DATA.first(text, mark, limit)
        if data is None:
            return None
        names = next(self._lists(mark, min(data[0], mark + LONGEST)), [])
        labels = [label_of(text.plain[low:high].replace("\\/", "/")) for low, high in names]
        start = data[1] - 1
        return _Frame(start, _ROWS.end_from(text, start, limit), labels) if any(labels) else None
