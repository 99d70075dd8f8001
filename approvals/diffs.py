"""What changed between two versions of a request's code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile

from sandbox.blocks import Block

CONTEXT_LINES = 1
# Matching costs the square of the lines between the first change and the last.
MAX_CHANGED_SPAN = 500


@dataclass(frozen=True)
class Line:
    mark: str  # "+", "-", " ", or "@" for the start of a run of changes
    text: str
    # It is about the code, such as where a block starts, and is no part of it.
    is_note: bool = False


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
    start = max(0, _common_start(old, new) - CONTEXT_LINES)
    old, new = old[start:], new[start:]
    end = max(0, _common_start(old[::-1], new[::-1]) - CONTEXT_LINES)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if max(len(old), len(new)) > MAX_CHANGED_SPAN:
        return None
    return list(_changes(old, new))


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


def _common_start(old: list[_Source], new: list[_Source]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
