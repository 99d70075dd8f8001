"""Checks a receipt or a pack offline. docs/reference/ has their formats and each check."""

from collections.abc import Iterator
from contextlib import contextmanager


class NotProven(Exception):
    """The evidence does not show what it claims to. The message says where it fails."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise NotProven(fault)


@contextmanager
def well_formed(what: str) -> Iterator[None]:
    """Evidence can hold anything at all."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise NotProven(f"This is not a whole, well-formed {what}.") from None
