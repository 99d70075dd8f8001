"""What analysis knows about a value: the set of things that it may be."""

import ast
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from approvals.policy import patterns
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, MAX_ALTERNATIVES
from approvals.policy.report import Origin, TooComplex

if TYPE_CHECKING:
    from approvals.policy.python.scopes import Scope

# Each member is a text pattern, an int, None, `SOMETHING`, or one of the classes below.
Values: TypeAlias = frozenset[object]

SOMETHING = object()  # a value that is not followed, such as a data frame
UNKNOWN: Values = frozenset({SOMETHING})
NOTHING: Values = frozenset()
NONE: Values = frozenset({None})


# The commonest values are tuples, which go into sets several times faster than dataclasses.
class Named(NamedTuple):
    """A builtin or a library's object, by its dotted name."""

    name: str
    is_module: bool = False


class FilePath(NamedTuple):
    text: str


class Opened(Enum):
    STREAM = auto()
    ZIP = auto()
    TAR = auto()
    DATABASE = auto()
    PARSER = auto()


@dataclass(frozen=True, slots=True)
class Handle:
    """Something already opened, whose path was judged at that moment."""

    kind: Opened = Opened.STREAM
    path: str = DATA


@dataclass(frozen=True, slots=True)
class Sealed:
    """A library's object that leads to running code. Only the listed methods are ordinary."""

    description: str
    methods: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Doubt(Sealed):
    """Marks a name in a Jupyter kernel: to use it is a finding, and the description says why."""

    category: Category = Category.UNRECOGNISED


class Method(NamedTuple):
    receiver: object
    name: str


@dataclass(eq=False, slots=True)
class Items:
    """A list, tuple, set or iterator. `order` is kept for as long as it is certain."""

    elements: Values
    order: Sequence[Values] | None = None
    escaped: bool = False
    is_listing: bool = False  # from `os.scandir`, which `with` hands back as it is


@dataclass(eq=False, slots=True)
class Table:
    """A dictionary. `unplaced` holds the values whose keys are not known."""

    entries: dict[object, Values] = field(default_factory=dict)
    keys: Values = NOTHING
    elements: Values = NOTHING
    unplaced: Values = NOTHING
    escaped: bool = False


@dataclass(eq=False, slots=True)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: "Scope"
    origin: Origin
    defaults: dict[str, Values]
    binding: str = "method"  # or staticmethod, classmethod, property
    owner: "Class | None" = None
    was_read: bool = False
    is_suspended: bool | None = None  # worked out at its first call


@dataclass(eq=False, slots=True)
class Class:
    bases: Values
    members: dict[str, Values]
    fields: Sequence[str] = ()  # the annotated names, which a dataclass takes as arguments
    example: "Instance | None" = None  # stands for `self` in methods that nothing calls
    choices: Values = NOTHING  # an enumeration's values
    escaped: bool = False


@dataclass(eq=False, slots=True)
class Instance:
    of: Class
    members: dict[str, Values] = field(default_factory=dict)
    order: Sequence[Values] | None = None  # a named tuple's fields
    escaped: bool = False
    elements: Values = NOTHING  # what its own methods give to a loop or an index


@dataclass(eq=False, slots=True)
class Module:
    """A module or package in the workspace."""

    path: str  # without `.py`
    scope: "Scope"
    imports: list["Module"] = field(default_factory=list)  # those that importing it imports


@dataclass(eq=False, slots=True)
class Consumer:
    """A loop or a call that alone holds the iterators written in it, until it is done."""

    is_done: bool = False


@dataclass(eq=False, slots=True)
class Call:
    """Arguments. `starred` and `double_starred` hold those whose place is not known."""

    positional: list[Values] = field(default_factory=list)
    keywords: dict[str, Values] = field(default_factory=dict)
    starred: Values = NOTHING
    double_starred: Values = NOTHING
    consumer: Consumer | None = None  # of the result

    def get(self, position: int | None, *names: str) -> Values:
        """What may be passed for one parameter. Empty if nothing is."""
        if position is not None and position < len(self.positional):
            return self.positional[position]
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return (NOTHING if position is None else self.starred) | self.double_starred

    def with_positional(self, positional: list[Values]) -> "Call":
        return Call(positional, self.keywords, self.starred, self.double_starred)

    def everything(self) -> list[Values]:
        return [*self.positional, *self.keywords.values(), self.starred, self.double_starred]


@dataclass(eq=False, slots=True)
class Partial:
    """A function with its first arguments given: a bound method, or `functools.partial`."""

    function: Values
    call: Call


def one(value: object) -> Values:
    return frozenset((value,))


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
    if isinstance(value, Items | Table):
        return depth > 0 and all(_is_inert(element, depth - 1) for element in value.elements)
    followed = Named | Method | Function | Class | Instance | Module | Partial | Sealed
    return not isinstance(value, followed)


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
