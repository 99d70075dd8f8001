"""What analysis knows about a value: the set of things that it may be."""

from dataclasses import dataclass, field
from typing import TypeAlias

# Each member is a text pattern, an int, None, `SOMETHING`, or an object of a class in `kinds.py`.
Values: TypeAlias = frozenset[object]

SOMETHING = object()  # a value that is not followed, such as a data frame
UNKNOWN: Values = frozenset({SOMETHING})
NOTHING: Values = frozenset()
NONE: Values = frozenset({None})


def one(value: object) -> Values:
    return frozenset((value,))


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
