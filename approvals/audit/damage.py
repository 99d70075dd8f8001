from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ObjectDoesNotExist

UNREADABLE = (AttributeError, LookupError, ObjectDoesNotExist, TypeError, ValueError)


class Damage(Exception):
    """Something is not as it was recorded. The message names it."""


@contextmanager
def reading(subject: str) -> Iterator[None]:
    """A row that was edited by hand can hold anything at all."""
    try:
        yield
    except UNREADABLE as error:
        raise Damage(f"{subject} cannot be read: {error!r}.") from error
