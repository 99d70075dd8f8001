"""Searches one stored file for clues, a chunk at a time."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import IO

import re2

from approvals.files.encodings import decoded
from approvals.files.tables import NotATable, Table, declares_separator, is_table, read_table
from approvals.queries.origins.clues import Clue, Kind, compiled
from approvals.queries.origins.passages import Cutter, Passage, Surroundings

CHUNK_BYTES = 1024 * 1024
# RE2 lets other threads run, but counting rows does not. So that goes in short steps.
COUNTED_BYTES = 32 * 1024
# Masking reads this much on each side of a clue, and of the file's start, for a table's header.
CONTEXT_BYTES = 32 * 1024
# A clue is given up in a file after this many places that cannot be shown.
TRIES = 20

_PACKED = (b"%PDF", b"PK\3\4", b"PAR1", b"\x1f\x8b")
_SOURCE = re.compile(r".*\.(py|pyi|ipynb|sh|bash|js|ts|r|rb|go|rs|java|c|cpp|sql)", re.IGNORECASE)
_IN_A_COMMENT = re.compile(r'(#|//|--\s|""")[^\n]*\Z')


@dataclass(frozen=True)
class Hit:
    clue: Clue
    passage: Passage
    line: int
    # In a table, as a spreadsheet counts: the header is a row, and a cell can have many lines.
    row: int | None = None
    column: str = ""


@dataclass(frozen=True)
class _Window:
    text: bytes
    offset: int
    # The range that is new. The rest is context.
    start: int
    end: int

    @property
    def search_from(self) -> int:
        """A pattern starts with what stands before its clue."""
        return max(0, self.start - 8)


class TextFile:
    def __init__(self, path: str, stored: IO[bytes], tick: Callable[[], None]) -> None:
        """`tick` is called between steps, and may raise to end the search."""
        self._path, self._stored, self._tick = path, stored, tick
        start = stored.read(CONTEXT_BYTES)
        self._encoding = _encoding_of(start)
        text = start.decode(self._encoding or "ascii", "replace").removeprefix("\ufeff")
        self._has_bare_returns = "\r" in text and "\n" not in text
        text = text.replace("\r", "\n") if self._has_bare_returns else text
        self._head = text[: text.rfind("\n") + 1] or text
        self._tries = Counter[Clue]()

    @property
    def gave_up(self) -> bool:
        return TRIES in self._tries.values()

    @property
    def is_text(self) -> bool:
        return bool(self._encoding)

    @cached_property
    def table(self) -> Table | None:
        """Its first rows."""
        with suppress(NotATable):
            return read_table(self._head) if is_table(self._path) else None
        return None

    @cached_property
    def header(self) -> list[str]:
        return self.table.header if self.table and not self.table.starts_with_data else []

    def hits(self, clues: Sequence[Clue], cutter: Cutter) -> Iterator[Hit]:
        """The first of each clue."""
        wanted = list(clues)
        cursor = _Cursor(self._chunks(COUNTED_BYTES), self.table.separator if self.table else "")
        for window in self._windows() if wanted else ():
            # One pass finds whether any is there. Most windows have none.
            if not _any_of(tuple(wanted)).search(window.text, window.search_from):
                continue
            shown = [found for clue in wanted if (found := self._first(clue, window, cutter))]
            done = {clue for _, clue, _ in shown}
            wanted = [clue for clue in wanted if clue not in done and self._tries[clue] < TRIES]
            for position, clue, near in sorted(shown, key=lambda each: each[0]):
                cursor.move_to(position)
                if self.table:
                    cell = near.cell(self.table.separator, is_quoted=cursor.is_quoted)
                    column = "".join(self.header[cursor.column : cursor.column + 1])
                    row = cursor.row - declares_separator(self._head)
                    yield Hit(clue, cell, cursor.line, row, column if row > 1 else "")
                else:
                    yield Hit(clue, near.lines(), cursor.line)
            if not wanted:
                return

    def _first(
        self, clue: Clue, window: _Window, cutter: Cutter
    ) -> tuple[int, Clue, Surroundings] | None:
        for first, last in clue.spans(window.text, window.search_from):
            self._tick()
            if first >= window.end or self._tries[clue] == TRIES:
                break
            if first >= window.start:
                before, found, after, has_gap = self._around(window, first, last)
                if self._counts(clue, before) and (
                    near := cutter.around(before, found, after, has_gap=has_gap)
                ):
                    return window.offset + first, clue, near
                self._tries[clue] += 1
        return None

    def _counts(self, clue: Clue, before: str) -> bool:
        """A program's own statements give no orders."""
        is_code = clue.kind is Kind.ORDER and _SOURCE.fullmatch(self._path)
        return not is_code or bool(_IN_A_COMMENT.search(before[-500:]))

    def _around(self, window: _Window, first: int, last: int) -> tuple[str, str, str, bool]:
        has_gap, text = window.offset + first > 2 * CONTEXT_BYTES, window.text
        start = first - CONTEXT_BYTES if has_gap else 0
        parts = text[start:first], text[first:last], text[last : last + CONTEXT_BYTES // 2]
        before, found, after = (part.decode(errors="replace") for part in parts)
        if has_gap:
            line_start = before.find("\n", 0, len(before) // 2) + 1
            before = self._head.removesuffix("\n") + "\n" + before[line_start:]
        return before, found, after, has_gap

    def _windows(self) -> Iterator[_Window]:
        offset, window, start = 0, b"", 0
        for chunk in self._chunks(CHUNK_BYTES):
            if (end := len(window) - CONTEXT_BYTES) > start:
                yield _Window(window, offset, start, end)
                dropped = max(0, end - 2 * CONTEXT_BYTES)
                offset, window, start = offset + dropped, window[dropped:], end - dropped
            window += chunk
        yield _Window(window, offset, start, len(window))

    def _chunks(self, size: int) -> Iterator[bytes]:
        """In UTF-8. Each reader keeps its own position, so two can share the file."""
        decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        position = 0
        while True:
            self._tick()
            self._stored.seek(position)
            if not (read := self._stored.read(size)):
                return
            chunk = read if self._encoding == "UTF-8" else decoder.decode(read).encode()
            chunk = chunk if position else chunk.removeprefix(codecs.BOM_UTF8)
            position += len(read)
            yield chunk.replace(b"\r", b"\n") if self._has_bare_returns else chunk


def _encoding_of(start: bytes) -> str:
    """Empty if it is not text."""
    text, encoding = decoded(start, is_whole=False)
    if "\0" not in text:
        return "" if start.startswith(_PACKED) else encoding
    for unmarked, high, low in (("UTF-16LE", 1, 0), ("UTF-16BE", 0, 1)):
        if start[high::2].count(0) > len(start) * 0.4 and 0 not in start[low::2]:
            return unmarked
    return ""


@lru_cache(maxsize=8)
def _any_of(clues: tuple[Clue, ...]) -> "re2._Regexp":
    return compiled("|".join(clue.pattern for clue in clues), captures=False)


class _Cursor:
    """Counts lines, rows and columns. It reads only as far as the last clue that was found."""

    def __init__(self, chunks: Iterator[bytes], separator: str) -> None:
        self.line, self.row, self.column, self.is_quoted = 1, 1, 0, False
        self._chunks, self._separator = chunks, separator.encode()
        self._position, self._unread = 0, b""
        # Puts the next text in the state in which the last one ended.
        self._lead = b""
        # A quote opens a cell only at its start, so `5" pipe` opens none.
        self._quoted = re.compile(
            rb'"(?<![^\n%b]")[^"]*+(?:""[^"]*+)*+(?:"|\Z)' % re.escape(self._separator)
        )

    def move_to(self, position: int) -> None:
        while self._position < position:
            self._unread = self._unread or next(self._chunks)
            size = position - self._position
            text, self._unread = self._unread[:size], self._unread[size:]
            self._position += len(text)
            lines = text.count(b"\n")
            self.line += lines
            if self._separator:
                self._count_cells(text, lines)

    def _count_cells(self, text: bytes, lines: int) -> None:
        bare, self.is_quoted, was_closed = self._lead + text, False, False
        if b'"' in bare:
            # Each quoted cell becomes one byte. One that is still open swallows the last.
            bare = self._quoted.sub(b"\2", bare + b"\1")
            self.is_quoted, was_closed = bare.endswith(b"\2"), bare.endswith(b"\2\1")
            lines = bare.count(b"\n")
        if self.is_quoted or was_closed:
            # A closing quote may yet prove to be the first of a pair.
            self._lead = b'"' if self.is_quoted else b'""'
        else:
            self._lead = b"" if text.endswith((b"\n", self._separator)) else b"x"
        self.row += lines
        cells = bare.count(self._separator, bare.rfind(b"\n") + 1)
        self.column = cells if lines else self.column + cells
