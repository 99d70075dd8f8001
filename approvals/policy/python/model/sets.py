"""Makes, joins and takes apart sets of values, and keeps them small."""

from collections.abc import Iterable, Sequence

from approvals.policy import patterns
from approvals.policy.common.report import TooComplex
from approvals.policy.patterns import MAX_ALTERNATIVES
from approvals.policy.python.model.kinds import Class, FilePath, Handle, Instance, Items, Table
from approvals.policy.python.model.values import NOTHING, SOMETHING, UNKNOWN, Values, one


def join(alternatives: Iterable[Values]) -> Values:
    joined = NOTHING.union(*alternatives)
    # The fast paths know `UNKNOWN` by identity.
    if joined == UNKNOWN:
        return UNKNOWN
    return joined if len(joined) <= MAX_ALTERNATIVES else _condense(joined)


def bounded(values: Values) -> Values:
    return values if len(values) <= MAX_ALTERNATIVES else _condense(values)


def _condense(values: Values) -> Values:
    """Forget detail, but never something that could be called."""
    kept = {value for value in values if not _is_inert(value, depth=3)}
    if len(kept) > 8 * MAX_ALTERNATIVES:
        raise TooComplex
    words = [value for value in values if isinstance(value, str)]
    paths = [value.text for value in values if isinstance(value, FilePath)]
    kept.update(words if len(words) < MAX_ALTERNATIVES else [patterns.summarise(words)])
    kept.update(map(FilePath, paths if len(paths) < MAX_ALTERNATIVES else [patterns.OPAQUE]))
    return UNKNOWN.union(kept)


def _is_inert(value: object, depth: int) -> bool:
    if isinstance(value, (Items, Table)):
        return depth > 0 and all(_is_inert(element, depth - 1) for element in value.elements)
    return value is SOMETHING or value is None or isinstance(value, (str, int, FilePath, Handle))


def sequence(order: Sequence[Values]) -> Values:
    return frozenset((Items(join(order), order),))


def collection(elements: Values) -> Values:
    return one(Items(elements))


def elements_of(values: Values) -> Values:
    """What iterating gives."""
    found = []
    for value in values:
        if isinstance(value, Items):
            found.append(value.elements)
        elif isinstance(value, Table):
            found.append(value.keys)
        elif isinstance(value, Class) and value.choices:
            found.append(value.choices)
        elif isinstance(value, Instance) and value.order:
            found.extend(value.order)
        elif isinstance(value, Instance):
            found.append(value.elements | UNKNOWN)
        elif isinstance(value, str) and patterns.UNUSED in value:
            found.append(one(value))
        elif isinstance(value, str) and not patterns.is_plain(value):
            found.append(one(patterns.OPAQUE))
        elif value is not None:
            found.append(UNKNOWN)
    return join(found) or UNKNOWN


def order_of(values: Values) -> Sequence[Values] | None:
    if len(values) == 1:
        (value,) = values
        if isinstance(value, Items | Instance):
            return value.order
    return None
