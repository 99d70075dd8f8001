"""The things that a value may be. `Function` and `Module` hold a scope, so `scopes.py` has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from approvals.policy.findings import Category
from approvals.policy.patterns import DATA
from approvals.policy.python.model.values import NOTHING, Call, Values

# Kinds of handle that more than one library gives.
STREAM, DATABASE = "stream", "database"


# The commonest values are tuples, which go into sets several times faster than dataclasses.
class Named(NamedTuple):
    """A builtin or a library's object, by its dotted name."""

    name: str
    is_module: bool = False


class FilePath(NamedTuple):
    text: str


@dataclass(frozen=True, slots=True)
class Handle:
    """Something already opened, whose path was judged at that moment."""

    kind: str = STREAM  # chooses the rule for its methods
    path: str = DATA


@dataclass(frozen=True, slots=True)
class Sealed:
    """A library's object that leads to running code. Only the listed methods are ordinary."""

    description: str
    methods: frozenset[str] = frozenset()
    kind: str = ""  # chooses the rule for those methods, if they need one


@dataclass(frozen=True, slots=True)
class Doubt(Sealed):
    """Marks a name in a kernel: to use it is a finding, and the description says why."""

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
class Partial:
    """A function with its first arguments given: a bound method, or `functools.partial`."""

    function: Values
    call: Call
