"""What changed between two versions of a request's code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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


def diff(before: Sequence[Block], after: Sequence[Block]) -> list[Line] | None:
    """None if the two are too far apart to compare."""
    old, new = _lines(before), _lines(after)
    start = max(0, _common_start(old, new) - CONTEXT_LINES)
    old, new = old[start:], new[start:]
    end = max(0, _common_start(old[::-1], new[::-1]) - CONTEXT_LINES)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if max(len(old), len(new)) > MAX_CHANGED_SPAN:
        return None
    return list(_changes(old, new, start))


def _changes(old: list[str], new: list[str], start: int) -> Iterator[Line]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        yield Line("@", f" line {start + group[0][3] + 1}")
        for tag, old_from, old_to, new_from, new_to in group:
            if tag != "equal":
                yield from (Line("-", text) for text in old[old_from:old_to])
            yield from (Line(" " if tag == "equal" else "+", text) for text in new[new_from:new_to])


def _lines(blocks: Sequence[Block]) -> list[str]:
    return [line for block in blocks for line in block.code.removesuffix("\n").split("\n")]


def _common_start(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
