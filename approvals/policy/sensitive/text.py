"""The text as the detectors read it: without colours, and in blocks at fixed places.

What is found in a block depends on the text alone, and never on the range that was asked for. So a
scan of one range agrees with a scan of the whole.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate

import re2

from approvals.policy.sensitive.kinds import PLACEHOLDER

BLOCK = 8192
# No value but a private key is longer.
LONGEST = 8192
SHORTEST = 3
# Stands where a placeholder did. No value holds it.
BLANK = "\0"

_SNAP = 2048
_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,40}[mK])")
_LOOKALIKES = {
    **dict.fromkeys("\u00a0\u2007\u2009\u202f\ufeff", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013", "-"),
    **dict.fromkeys("\u2502\u2503\u2506\u2551", "|"),
}


class Text:
    """`written`, `plain` and `ascii` have the same length, so one position serves all three."""

    def __init__(self, source: str) -> None:
        self._parts = _COLOUR.split(source) if "\x1b" in source else [source]
        written = "".join(self._parts[::2])
        if "[" in written:
            written = PLACEHOLDER.sub(lambda match: BLANK * len(match[0]), written)
        self.written = plain = written
        if "\\" in plain:
            # A table inside a repr or a JSON string is still a table.
            plain = plain.replace("\\r\\n", "\r\r\r\n").replace("\\n", "\r\n").replace("\\t", " \t")
        if not plain.isascii():
            for lookalike, usual in _LOOKALIKES.items():
                plain = plain.replace(lookalike, usual)
        self.plain = plain
        # For RE2, which would encode a str anew for each search.
        self.ascii = plain.encode("ascii", "replace")
        self.size = len(plain)
        self.blocks = self.size // BLOCK + 1
        self._edges = [self._edge(block) for block in range(self.blocks + 1)]

    def span(self, block: int) -> tuple[int, int]:
        return self._edges[block], self._edges[block + 1]

    def block_at(self, position: int) -> int:
        return bisect_right(self._edges, position, 0, self.blocks) - 1

    def _edge(self, block: int) -> int:
        """The start of a line, if one is near."""
        at = block * BLOCK
        if at == 0 or at >= self.size:
            return min(at, self.size)
        return self.plain.find("\n", at - 1, at + _SNAP) + 1 or at

    def line_start(self, position: int, within: int = LONGEST) -> int:
        limit = max(0, position - within)
        return self.plain.rfind("\n", limit, position) + 1 or limit

    def line_end(self, position: int, within: int = LONGEST) -> int:
        limit = min(self.size, position + within)
        found = self.plain.find("\n", position, limit)
        return limit if found < 0 else found

    def lines(self, start: int, end: int) -> Iterator[tuple[int, str]]:
        """The lines that overlap the range and can hold a value, each with its start."""
        if start >= end:
            return
        at = self.line_start(start)
        for line in self.plain[at : self.reach(end, LONGEST)].split("\n"):
            if at < end and len(line) >= SHORTEST:
                yield at, line.rstrip("\r ")
            at += len(line) + 1

    def reach(self, end: int, within: int) -> int:
        """How far to read so as to see the whole of a value that starts before `end`."""
        return end if self.plain[end - 1 : end] == "\n" else self.line_end(end, within)

    def from_source(self, position: int) -> int:
        if len(self._parts) == 1:
            return position
        part = bisect_right(self._source_ends, position)
        if part % 2 or part == len(self._parts):
            return self._plain_ends[(part - 1) // 2]
        return self._plain_ends[part // 2] - (self._source_ends[part] - position)

    def to_source(self, start: int, end: int) -> tuple[int, int]:
        if len(self._parts) == 1:
            return start, end
        plain, source = self._plain_ends, self._source_ends
        first, last = bisect_right(plain, start), bisect_left(plain, end)
        return start + source[2 * first] - plain[first], end + source[2 * last] - plain[last]

    @cached_property
    def _source_ends(self) -> list[int]:
        return list(accumulate(map(len, self._parts)))

    @cached_property
    def _plain_ends(self) -> list[int]:
        return list(accumulate(map(len, self._parts[::2])))


class Sieve:
    """An RE2 pattern, which passes over text ten times as fast as one of Python's."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    @cached_property
    def _compiled(self) -> "re2._Regexp":
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.never_capture, options.max_mem = True, 32 << 20
        return re2.compile(self._pattern.encode(), options)

    def first(self, text: Text, start: int, end: int) -> tuple[int, int] | None:
        match = self._compiled.search(text.ascii, start, end)
        return None if match is None else match.span()

    def spans(self, text: Text, start: int, end: int) -> Iterator[tuple[int, int]]:
        return (match.span() for match in self._compiled.finditer(text.ascii, start, end))

    def end_from(self, text: Text, start: int, end: int) -> int:
        """Where a match that starts exactly at `start` ends, or `start` if there is none."""
        match = self._compiled.match(text.ascii, start, end)
        return start if match is None else int(match.end())


class Shape:
    """A pattern of Python's, which can look around, run only on lines that a sieve picks."""

    def __init__(self, sieve: str, pattern: str, longest: int = 400) -> None:
        self._sieve, self._pattern, self._longest = Sieve(sieve), pattern, longest

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._pattern, re.VERBOSE | re.ASCII)

    def matches(self, text: Text, start: int, end: int) -> Iterator[re.Match[str]]:
        """Those that start in the range."""
        stop, further = text.reach(end, self._longest), 0
        # A sieve may begin with the character before the value.
        while start < end and (found := self._sieve.first(text, max(0, start - 1), stop)):
            # Where line after line is picked, the sieve is asked less and less often.
            further = 4 * further + 100 if found[0] - start < 200 else 0
            start = max(start, text.line_start(found[0] + 1))
            until = text.plain.find("\n", found[1] - 1 + further, stop) + 1 or stop
            for match in self._compiled.finditer(text.plain, start, until):
                if match.start() >= end:
                    return
                yield match
            start = until


class Marks:
    """Places of one sort, such as tables' headers, found a block at a time and only on demand."""

    def __init__(self, text: Text, find: Callable[[int, int], list[int]]) -> None:
        self._text, self._find = text, find
        self._found: dict[int, list[int]] = {}
        self._nearest: dict[tuple[int, int], int | None] = {}

    def within(self, block: int) -> list[int]:
        if block not in self._found:
            self._found[block] = self._find(*self._text.span(block))
        return self._found[block]

    def around(self, block: int) -> list[int]:
        """Those in the block, and the last one before it."""
        last = self._beyond(block, -1)
        return self.within(block) if last is None else [last, *self.within(block)]

    def before(self, position: int) -> int | None:
        block = self._text.block_at(position)
        marks = self.within(block)
        index = bisect_right(marks, position)
        return marks[index - 1] if index else self._beyond(block, -1)

    def after(self, position: int) -> int | None:
        block = self._text.block_at(position)
        marks = self.within(block)
        index = bisect_right(marks, position)
        return marks[index] if index < len(marks) else self._beyond(block, 1)

    def between(self, start: int, end: int) -> int | None:
        """The first one after `start`, with no search beyond `end`."""
        for block in range(self._text.block_at(start), self._text.block_at(end) + 1):
            marks = self.within(block)
            if (index := bisect_right(marks, start)) < len(marks):
                return marks[index] if marks[index] < end else None
        return None

    def _beyond(self, block: int, step: int) -> int | None:
        if (block, step) in self._nearest:
            return self._nearest[block, step]
        passed, nearest = [], None
        while 0 <= block + step < self._text.blocks:
            if (block, step) in self._nearest:
                nearest = self._nearest[block, step]
                break
            passed.append((block, step))
            block += step
            if marks := self.within(block):
                nearest = marks[0 if step > 0 else -1]
                break
        self._nearest.update(dict.fromkeys(passed, nearest))
        return nearest
