"""Turns values into text patterns, and puts those together."""

import itertools
import math
from collections.abc import Iterable, Sequence

from approvals.policy import patterns
from approvals.policy.patterns import DATA, MAX_ALTERNATIVES
from approvals.policy.python.model.kinds import FilePath
from approvals.policy.python.model.values import SOMETHING, Values, one


def text_of(value: object) -> str:
    """The pattern that `str()` would give."""
    if isinstance(value, str):
        return value
    if value is SOMETHING:
        return DATA
    if isinstance(value, FilePath):
        return value.text
    return str(value) if isinstance(value, int) else DATA


def texts_of(values: Values) -> Values:
    return frozenset(map(text_of, values))


def combinations(parts: Sequence[Values]) -> Iterable[tuple[object, ...]]:
    """Every way to pick one value from each part, with the widest parts summed up if need be."""
    if math.prod(map(len, parts)) == 1:
        return itertools.product(*parts)
    count = 1
    narrowed = []
    for part in parts:
        if count * len(part) > MAX_ALTERNATIVES:
            part = one(patterns.summarise(map(text_of, part)))
        count *= len(part)
        narrowed.append(part)
    return itertools.product(*narrowed)


def concatenate(parts: Sequence[Values]) -> Values:
    return frozenset(
        [patterns.bounded("".join(map(text_of, choice))) for choice in combinations(parts)]
    )
