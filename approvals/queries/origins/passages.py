"""Cuts a passage out of a text. It masks first, so that no cut falls inside a value."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from approvals.policy.sensitive.masking import Masker, Piece, Value
from approvals.queries.origins.clues import Clue
from approvals.text import head_and_tail

# Characters on each side of a clue.
AROUND = 160

_LONG_NUMBER = re.compile(r"\d(?:[ -]?\d){8,}")
_PARTIAL_WORD = re.compile(r"\S{0,30}\s+")


@dataclass(frozen=True)
class Passage:
    before: str
    found: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.found + self.after

    def parts(self, clues: Iterable[Clue]) -> list[tuple[str, bool]]:
        """Its text in order, with whether each part is one of these clues."""
        text, start = self.text.encode(), len(self.before.encode())
        spans = {(start, start + len(self.found.encode()))}
        spans.update(span for clue in clues for span in clue.spans(text))
        edges = [0]
        for start, end in sorted(spans):
            if len(edges) > 1 and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += [start, end]
        ranges = enumerate(zip(edges, [*edges[1:], len(text)], strict=True))
        return [(text[a:b].decode(), bool(index % 2)) for index, (a, b) in ranges if a < b]

    def repeats(self, other: "Passage") -> bool:
        """Whether one could be a print of the other, by the words next to the clue."""

        def sides(passage: Passage) -> tuple[list[str], list[str]]:
            before, after = (re.findall(r"\w+", s.lower()) for s in (passage.before, passage.after))
            return before[-2:], after[:2]

        mine, theirs = sides(self), sides(other)
        return not any(mine) or any(a and a == b for a, b in zip(mine, theirs, strict=True))


@dataclass(frozen=True)
class Surroundings:
    """A clue and the masked text on both sides of it, not yet cut to a passage."""

    before: str
    found: str
    after: str

    def lines(self) -> Passage:
        """Its line, and as much of the lines next to it in the same paragraph as fits."""
        before = re.split(r"\n\s*\n", self.before)[-1].split("\n")[-2:]
        after = re.split(r"\n\s*\n", self.after)[0].split("\n")[:2]
        return self._cut("\n".join(before), "\n".join(after))

    def cell(self, separator: str, *, is_quoted: bool) -> Passage:
        if is_quoted:
            before = re.split(r'(?<!")(?="(?:"")*(?!"))', self.before)[-1].removeprefix('"')
            after = re.split('"', self.after.replace('""', "\1"))[0].replace("\1", '"')
            return self._cut(before.replace('""', '"'), after)
        # Before a space it is more likely a comma in a sentence that nobody quoted.
        edge = rf"\n|{re.escape(separator)}(?! )"
        return self._cut(re.split(edge, self.before)[-1], re.split(edge, self.after)[0])

    def _cut(self, before: str, after: str) -> Passage:
        if len(before) > AROUND:
            before = "…" + _from_a_word(before[-AROUND:])
        if len(after) > AROUND:
            after = _from_a_word(after[:AROUND][::-1])[::-1] + "…"
        # Any amount of space can lie between a clue's words.
        found = head_and_tail(self.found, 3 * AROUND, "…")
        return Passage(before.lstrip(), found, after.rstrip())


def _from_a_word(text: str) -> str:
    partial = _PARTIAL_WORD.match(text)
    return text[partial.end() :] if partial else text


@dataclass(frozen=True)
class Cutter:
    """It uses no database, so any thread may have it."""

    masker: Masker
    hides: Callable[[Value], bool]

    def around(
        self, before: str, found: str, after: str, *, has_gap: bool = False
    ) -> Surroundings | None:
        """None if the clue touches a masked value: to show it would tell what the value holds.

        `has_gap` says that `before` lacks some text, which could have labelled a number.
        """
        start = max(0, len(before) - 4 * AROUND)
        pieces = self.masker.pieces(before + found + after, start)
        # A value that lies across `start` comes whole, so count from the end.
        at = len(before + found + after) - sum(len(_text_of(piece)) for piece in pieces)
        first, last = len(before), len(before) + len(found)
        head, tail = "", ""
        for piece in pieces:
            text = _text_of(piece)
            if isinstance(piece, Value) and self.hides(piece):
                if at < last and at + len(text) > first:
                    return None
                head, tail = (
                    (head + piece.masked, tail) if at < first else (head, tail + piece.masked)
                )
            else:
                head += text[: max(0, first - at)]
                tail += text[max(0, last - at) :]
            at += len(text)
        sides = [side.replace("\r\n", "\n") for side in (head, found, tail[: 4 * AROUND])]
        if has_gap:
            sides[::2] = [_LONG_NUMBER.sub(_unless_a_date, side) for side in sides[::2]]
        return Surroundings(*sides)


def _unless_a_date(number: re.Match[str]) -> str:
    return number[0] if re.fullmatch(r"\d{4}-\d\d-\d\d \d\d", number[0]) else "…"


def _text_of(piece: Piece) -> str:
    return piece if isinstance(piece, str) else piece.text
