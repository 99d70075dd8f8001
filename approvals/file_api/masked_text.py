"""A file's text as the agent may know it.

Values are found with the whole file as context. Only then is it cut, searched or edited, so that no
offset, search or edit can tell anything about the inside of a masked value.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from approvals import limits
from approvals.file_api.operations import Failed, ensure_fits
from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.policy.sensitive.masking import Piece, Value

# In a search, one surrogate stands for each placeholder. No decoded text has any.
_FIRST, _LAST = 0xD800, 0xDFFF
_STAND_IN = re.compile(f"([{chr(_FIRST)}-{chr(_LAST)}])")


class Place(NamedTuple):
    """Where a masked value is in the real text."""

    start: int
    value: Value


class Edited(NamedTuple):
    text: str
    # For each masked value in it, where that was and where it is now.
    moves: list[tuple[Place, Place]]


class MaskedText:
    def __init__(self, pieces: Iterable[Piece], hides: Callable[[Value], bool]) -> None:
        self._pieces = list(_within_lines(pieces))
        self._hides = hides

    def lines(self) -> Iterator[list[Piece]]:
        line: list[Piece] = []
        for piece in self._pieces:
            first, *others = piece.split("\n") if isinstance(piece, str) else [piece]
            line.append(first)
            for text in others:
                yield line
                line = [text]
        if any(line):
            yield line

    def places(self) -> set[Place]:
        return {each for each in self._parts() if isinstance(each, Place) and each.value.kind}

    def has_a_value_of(self, placeholders: Collection[str]) -> bool:
        return any(each.value.placeholder in placeholders for each in self.places())

    def lines_with(self, text: str) -> set[int]:
        """Their positions, from 0."""
        stand_ins = _stand_ins(text)
        sought, lines = _encoded(text, stand_ins), self._view(stand_ins).split("\n")
        return {index for index, line in enumerate(lines) if sought in line}

    def replaced(self, old: str, new: str) -> Edited:
        """A placeholder in `new` stands for the value that it replaces in `old`."""
        stand_ins = _stand_ins(old)
        sought, put = _encoded(old, stand_ins), _encoded(new, stand_ins)
        first, *others = self._view(stand_ins).split(sought)
        places = (each for each in self._parts() if isinstance(each, Place))
        parts = list(_decoded(first, lambda _: next(places)))
        for rest in others:
            taken: dict[str, deque[Place]] = defaultdict(deque)
            for stand_in in _STAND_IN.findall(sought):
                taken[stand_in].append(next(places))
            parts += _decoded(put, partial(_next_of, taken))
            parts += _decoded(rest, lambda _: next(places))
        texts, moves, at = [], [], 0
        for part in parts:
            if isinstance(part, Place) and part.value.kind:
                moves.append((part, part._replace(start=at)))
            texts.append(part if isinstance(part, str) else part.value.text)
            at += len(texts[-1])
        # A value can be far longer than its placeholder.
        ensure_fits(at, limits.EDITED_BYTES)
        return Edited("".join(texts), moves)

    def count(self, text: str) -> int:
        stand_ins = _stand_ins(text)
        return self._view(stand_ins).count(_encoded(text, stand_ins))

    def _view(self, stand_ins: dict[str, str]) -> str:
        return "".join(
            each if isinstance(each, str) else stand_ins.get(each.value.placeholder, chr(_LAST))
            for each in self._parts()
        )

    def _parts(self) -> Iterator[str | Place]:
        """A placeholder that is in the file itself looks the same to the agent. It has no kind."""
        at = 0
        for piece in self._pieces:
            text = piece if isinstance(piece, str) else piece.text
            if isinstance(piece, Value) and self._hides(piece):
                yield Place(at, piece)
            else:
                done = 0
                for literal in PLACEHOLDER.finditer(text):
                    yield text[done : literal.start()]
                    yield Place(at + literal.start(), Value("", literal[0], literal[0]))
                    done = literal.end()
                yield text[done:]
            at += len(text)


def could_hold(real: str, spellings: Iterable[str]) -> bool:
    """A quick test that spares most text its scan. Only a yes needs checking."""
    return any(all(part in real for part in PLACEHOLDER.split(each)[::2]) for each in spellings)


def width_of(pieces: Sequence[Piece]) -> int:
    """Whichever of its values are masked."""
    return sum(len(p) if isinstance(p, str) else max(map(len, p[1:])) for p in pieces)


def _within_lines(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Each line of a long value, such as a private key, shows its placeholder."""
    for piece in pieces:
        if isinstance(piece, str):
            yield piece
            continue
        for part in filter(None, re.split(r"(\r?\n)", piece.text)):
            yield part if part.endswith("\n") else piece._replace(text=part)


def _stand_ins(text: str) -> dict[str, str]:
    named = dict.fromkeys(match[0] for match in PLACEHOLDER.finditer(text))
    if len(named) >= _LAST - _FIRST:
        raise Failed("too_large", "The text has too many different placeholders. Send less of it.")
    return {placeholder: chr(code) for code, placeholder in enumerate(named, _FIRST)}


def _encoded(text: str, stand_ins: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: stand_ins.get(match[0], match[0]), text)


def _decoded(view: str, place_of: Callable[[str], Place]) -> Iterator[str | Place]:
    for index, part in enumerate(_STAND_IN.split(view)):
        yield place_of(part) if index % 2 else part


def _next_of(taken: dict[str, deque[Place]], stand_in: str) -> Place:
    """One value can be spelt in several ways, so they go back in their order."""
    places = taken[stand_in]
    return places.popleft() if len(places) > 1 else places[0]
