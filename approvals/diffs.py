"""What changed between two versions of a request's code, or of a text file."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import Match, SequenceMatcher
from itertools import takewhile

from sandbox.blocks import Block

CONTEXT_LINES = 1
TEXT_CONTEXT_LINES = 2
# Matching costs the square of the lines between the first change and the last.
MAX_CHANGED_SPAN = 500


@dataclass(frozen=True)
class Line:
    mark: str  # "+", "-", " ", or "@" for the start of a run of changes
    text: str
    # It is about the code, such as where a block starts, and is no part of it.
    is_note: bool = False
    # In a text file: the old number of a removed line, and otherwise the new.
    number: int | None = None


@dataclass(frozen=True)
class _Source:
    text: str
    is_note: bool
    place: str = field(compare=False)


def diff(before: Sequence[Block], after: Sequence[Block]) -> list[Line] | None:
    """None if the two are too far apart to compare. Empty only if they are the same."""
    sides = (before, after)
    languages = {block.language for side in sides for block in side}
    notes = {
        "starts": max(map(len, sides)) > 1 or len(languages) > 1,
        "ends": len({block.code.endswith("\n") for side in sides for block in side}) > 1,
    }
    old, new = (list(_lines(side, **notes)) for side in sides)
    start = max(0, common_start(old, new) - CONTEXT_LINES)
    old, new = old[start:], new[start:]
    end = max(0, common_start(old[::-1], new[::-1]) - CONTEXT_LINES)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if max(len(old), len(new)) > MAX_CHANGED_SPAN:
        return None
    return list(_changes(old, new))


class TextDiff:
    """The changes between two lists of lines, however long they are."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self._old, self._new = old, new
        is_short = max(len(old), len(new)) <= MAX_CHANGED_SPAN
        self._matcher = SequenceMatcher(None, old, new) if is_short else _LongMatcher(old, new)
        kept = sum(block.size for block in self._matcher.get_matching_blocks())
        self.removed, self.added = len(old) - kept, len(new) - kept

    def lines(self) -> Iterator[Line]:
        for group in self._matcher.get_grouped_opcodes(TEXT_CONTEXT_LINES):
            yield Line("@", f" line {group[0][3] + 1:,}")
            for tag, old_from, old_to, new_from, new_to in group:
                if tag != "equal":
                    yield from numbered("-", self._old[old_from:old_to], old_from)
                mark = " " if tag == "equal" else "+"
                yield from numbered(mark, self._new[new_from:new_to], new_from)


def numbered(mark: str, texts: Sequence[str], skipped: int = 0) -> Iterator[Line]:
    return (Line(mark, text, number=number) for number, text in enumerate(texts, skipped + 1))


class _LongMatcher(SequenceMatcher):  # type: ignore[type-arg]
    """Matches outwards from lines that each side has once. Its diff may not be the shortest."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._blocks: list[Match] = []
        a = b = 0
        for next_a, next_b in (*_anchors(old, new), (len(old), len(new))):
            if (a, b) == (next_a, next_b):
                self._add(a, b, a < len(old))
                a, b = a + 1, b + 1
                continue
            gap = old[a:next_a], new[b:next_b]
            start = common_start(*gap)
            end = common_start(gap[0][start:][::-1], gap[1][start:][::-1])
            self._add(a, b, start)
            self._add(next_a - end, next_b - end, end + (next_a < len(old)))
            a, b = next_a + 1, next_b + 1
        self._blocks.append(Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks

    def _add(self, a: int, b: int, size: int) -> None:
        last = self._blocks[-1] if self._blocks else None
        if last and (last.a + last.size, last.b + last.size) == (a, b):
            self._blocks[-1] = Match(last.a, last.b, last.size + size)
        elif size:
            self._blocks.append(Match(a, b, size))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of the most lines that each side has once, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {text: b for b, text in enumerate(new) if in_old.get(text) == in_new[text] == 1}
    # For each length of chain, the one that ends earliest in `new`.
    ends: list[int] = []
    links: dict[int, tuple[int, int | None]] = {}
    for a, text in enumerate(old):
        if (b := places.get(text)) is not None:
            length = bisect(ends, b)
            links[b] = a, ends[length - 1] if length else None
            ends[length : length + 1] = [b]
    chain, last = [], ends[-1] if ends else None
    while last is not None:
        chain.append((links[last][0], last))
        last = links[last][1]
    return chain[::-1]


def _changes(old: list[_Source], new: list[_Source]) -> Iterator[Line]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        yield Line("@", f" {new[group[0][3]].place}")
        for tag, old_from, old_to, new_from, new_to in group:
            if tag != "equal":
                yield from (Line("-", each.text, each.is_note) for each in old[old_from:old_to])
            mark = " " if tag == "equal" else "+"
            yield from (Line(mark, each.text, each.is_note) for each in new[new_from:new_to])


def _lines(blocks: Sequence[Block], *, starts: bool, ends: bool) -> Iterator[_Source]:
    for position, block in enumerate(blocks, 1):
        where = f"block {position}, line" if len(blocks) > 1 else "line"
        if starts:
            yield _Source(f"[Block {position}, {block.language}]", True, f"{where} 1")
        lines = block.code.removesuffix("\n").split("\n")
        for number, text in enumerate(lines, 1):
            yield _Source(text, False, f"{where} {number}")
        if ends and not block.code.endswith("\n"):
            yield _Source("[No line end]", True, f"{where} {len(lines)}")


def common_start(old: Sequence[object], new: Sequence[object]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
