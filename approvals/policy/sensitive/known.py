"""Finds bare numbers that a session knows to be sensitive, from where it met them with a label.

`df.account_no.tolist()` prints no header. But two numbers that are known show what the rest of
their list, or of their column, are.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from approvals.policy.sensitive.checks import is_card
from approvals.policy.sensitive.kinds import Hit, Kind

# How far past a range it reads, to have the whole of a line.
MARGIN = 2_000

# Ten times as quick as the pattern below, and most code has none.
_EIGHT_DIGITS = re.compile(r"\d\d{7}")
_NUMBER_OR_LINE_END = re.compile(r"\n|(?<![^\W_])(?<!\d\.)\d{8,19}(?![^\W_]|\.\d*[1-9])")

# A number's length, and its place among its line's long numbers. With None, any place.
_Slot = tuple[int, int | None]


def known_hits(
    text: str,
    ranges: Sequence[tuple[int, int]],
    found: Sequence[Hit],
    kind_of: Callable[[str], str | None],
) -> list[Hit]:
    """Those in the ranges that are not among the `found`. `kind_of` takes a number's digits."""
    bare = list(_bare_numbers(text, ranges, found))
    kinds = [kind_of(number[0]) for _, number in bare]
    slots: dict[_Slot, str] = {}
    firsts: dict[_Slot, str] = {}
    for index, ((place, number), kind) in enumerate(zip(bare, kinds, strict=True)):
        digits = number[0]
        if kind and place and index and kinds[index - 1] == kind:
            slots[len(digits), None] = kind
        elif kind and firsts.setdefault((len(digits), place), digits) != digits:
            slots[len(digits), place] = kind
    hits = []
    for (place, number), own in zip(bare, kinds, strict=True):
        digits = number[0]
        kind = own or slots.get((len(digits), place)) or slots.get((len(digits), None))
        # An order's number is often as long as a card's, but seldom passes its checksum.
        if kind and (own or kind != Kind.CARD or is_card(digits)):
            hits.append(Hit(*number.span(), kind, digits))
    return hits


def _bare_numbers(
    text: str, ranges: Sequence[tuple[int, int]], found: Sequence[Hit]
) -> Iterator[tuple[int, re.Match[str]]]:
    """In order, each with its place in its line."""
    hits, done = iter(found), 0
    hit = next(hits, None)
    for start, end in ranges:
        limit = max(0, start - MARGIN)
        first, place = text.rfind("\n", limit, start) + 1 or limit, 0
        if not _EIGHT_DIGITS.search(text, first, end + MARGIN):
            continue
        for number in _NUMBER_OR_LINE_END.finditer(text, first, end + MARGIN):
            if number.start() >= end:
                break
            if number[0] == "\n":
                place = 0
                continue
            while hit and hit.end <= number.start():
                hit = next(hits, None)
            if number.end() > max(start, done) and not (hit and hit.start < number.end()):
                done = number.end()
                yield place, number
            place += 1
