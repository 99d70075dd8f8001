"""Runs of values with one name: a list or a mapping under a key, a Series, a row of df.T."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from approvals.policy.sensitive import inline, labelled_values
from approvals.policy.sensitive.kinds import Hit
from approvals.policy.sensitive.labels import (
    HARMLESS,
    NUMBER_STEMS,
    SECRET_STEMS,
    SECRETS,
    STEMS,
    Label,
    Topic,
    label_of,
)
from approvals.policy.sensitive.text import LONGEST, Marks, Sieve, Text

_ARRAY = r"(?:np\.)?array\(|Index\(|<[A-Za-z]{1,20}Array>\r?\n"
_OPENING = Sieve(rf"""(?i:{STEMS})[A-Za-z_ .#]*[0-9]?["'\\]*(?: ?[:=] *| )(?:{_ARRAY})?[\[{{]""")
_CALL = re.compile(rf"(?:{_ARRAY})\Z")
_NO_ITEMS = re.compile(r"""(?:[^\[\]{}"'0-9@]{0,99}+|[^\[\]{}"']{0,2}+)[\[\]{}]""")
_BODY = Sieve(r"""(?:"[^"\n]*"|'[^'\n]*'|[^\[\]{}"'])*""")
_ITEM = re.compile(
    r"""(?<=[\[{(,:\s]) (?: \\?"([^"\n]{1,500}?)\\?" | '([^'\n]{1,500})' | ([0-9][0-9.]{2,24}) )
    (?=[\s,)\]}]|$)""",
    re.VERBOSE,
)
# Read backwards from the item.
_KEY = re.compile(r"""["'\\ ]*: ?["'\\]*([A-Za-z_][\w -]*)""")

_FOOTER = Sieve(r"(?m)^(?:[A-Z][a-z]+: [^\n]*, )?dtype: ")
_SERIES_NAME = re.compile(r"Name: ([^,\n]{1,80}), ")

_INDEX = Sieve(r"(?m)^   +[0-9]+(?:  +(?:[0-9]+|\.\.\.))+(?:  \\)?\r*$")
_NAMED_ROW = Sieve(rf"(?m)^[\w /]*(?i:{SECRET_STEMS}|{NUMBER_STEMS})[\w .#]*  \S[^\n]*  \S")
_YEARS = re.compile(r"(?m)(?: +(?:(?:19|20)\d\d|\.\.\.))+(?:  \\)?\r*$")
_CELL = re.compile(r"(?<=  )\S+(?: \S+)*")


class _Run(NamedTuple):
    start: int
    end: int
    label: Label


class Lists:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._marks = Marks(text, self._find)
        self._runs: dict[int, _Run | None] = {}

    def values(self, block: int) -> Iterator[Hit]:
        text = self._text
        start, end = text.span(block)
        for mark in self._marks.around(block):
            run = self._run(mark, labelled_values.READABLE)
            if run is None:
                continue
            stop = min(run.end + 1, text.reach(end, 600))
            for item in _ITEM.finditer(text.plain, max(run.start, start - 2), stop):
                part = item.lastindex or 0
                at = item.start(part)
                hit = labelled_values.read(run.label, at, text.written[at : item.end(part)])
                if hit and start <= at < end and self._names(run.label, at):
                    yield hit

    def label_at(self, position: int) -> Label | None:
        mark = self._marks.before(position)
        run = None if mark is None else self._run(mark)
        return (
            run.label if run and position < run.end and self._names(run.label, position) else None
        )

    def _names(self, label: Label, position: int) -> bool:
        """The label of a mapping covers numbered items, but not every field of an object."""
        match = _KEY.match(self._text.plain[max(0, position - 50) : position][::-1])
        if match is None:
            return True
        key = match[1][::-1]
        if label.topic in SECRETS or label.topic in HARMLESS:
            return False
        return key in ("number", "no") or (label.firm and label_of(key) is None)

    def _find(self, start: int, end: int) -> list[int]:
        spans = _OPENING.spans(self._text, self._text.line_start(start, 100), end)
        return [
            high - 1
            for _, high in spans
            if high > start and not _NO_ITEMS.match(self._text.plain, high)
        ]

    def _run(self, mark: int, topics: frozenset[object] | None = None) -> _Run | None:
        text = self._text
        if mark not in self._runs:
            call = _CALL.search(text.plain, max(0, mark - 30), mark)
            label = inline.label_before(text, call.start() if call else mark, mark)
            if label and topics is not None and label.topic not in topics:
                return None
            self._runs[mark] = label and _Run(
                mark + 1,
                _BODY.end_from(text, mark + 1, self._marks.after(mark) or text.size),
                label,
            )
        run = self._runs[mark]
        return run if run and (topics is None or run.label.topic in topics) else None


class Series:
    """Its name comes after its values. Its rows are all of one width."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._marks = Marks(text, self._find)

    def values(self, block: int) -> Iterator[Hit]:
        text = self._text
        start, end = text.span(block)
        low = start
        for footer in [*self._marks.within(block), self._marks.after(end - 1)]:
            label = None if footer is None else self._label(footer)
            if footer and label and label.topic in labelled_values.READABLE:
                for at, row in text.lines(low, min(end, footer)):
                    value = row.rpartition("   ")[2].lstrip()
                    place = at + len(row) - len(value)
                    if start <= place < end and value != row and self._is_row(at, footer):
                        value = value.removesuffix("...")
                        if hit := labelled_values.read(label, place, value):
                            yield hit
            low = footer or end

    def label_at(self, position: int) -> Label | None:
        footer = self._marks.after(position)
        label = None if footer is None else self._label(footer)
        start = self._text.line_start(position)
        if footer and label and self._is_row(start, footer):
            # Not the index, which is followed by a gap.
            rest = self._text.plain[position : self._text.line_end(position)]
            return label if "   " not in rest else None
        return None

    def _find(self, start: int, end: int) -> list[int]:
        spans = _FOOTER.spans(self._text, start, self._text.reach(end, 200))
        return [low for low, _ in spans if low < end]

    def _label(self, footer: int) -> Label | None:
        name = _SERIES_NAME.search(self._text.plain, footer, self._text.line_end(footer, 200))
        return label_of(name[1]) if name else None

    def _is_row(self, start: int, footer: int) -> bool:
        width = footer - self._text.line_start(footer - 1)
        return self._text.line_end(start) + 1 - start == width and (footer - start) % width == 0


class Transposed:
    """A frame turned on its side. Its index is the header, and each row begins with its name."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._marks = Marks(text, self._find)

    def values(self, block: int) -> Iterator[Hit]:
        text = self._text
        start, end = text.span(block)
        for at, _ in _NAMED_ROW.spans(text, text.line_start(start), text.reach(end, LONGEST)):
            header = self._marks.before(at)
            if header is None or _YEARS.match(text.plain, header):
                continue
            row = text.plain[at : text.line_end(at)]
            label = label_of(row.partition("  ")[0])
            if label is None or (at - header) % (len(row) + 1):
                continue
            if label.topic is Topic.PHONE:
                label = Label(Topic.PHONE, False)  # The row may hold what phones sold for.
            for cell in _CELL.finditer(row):
                hit = labelled_values.read(label, at + cell.start(), cell[0].removesuffix("..."))
                if hit and start <= hit.start < end:
                    yield hit

    def _find(self, start: int, end: int) -> list[int]:
        spans = _INDEX.spans(self._text, start, self._text.reach(end, LONGEST))
        return [low for low, _ in spans if low < end]
