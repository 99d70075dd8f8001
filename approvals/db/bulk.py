"""Work that takes many queries."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from django.db import connection, transaction

T = TypeVar("T")


def batched(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """By default, fewer than any database takes as the parameters of one query."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


@contextmanager
def one_moment() -> Iterator[None]:
    """Read one snapshot, without holding up a running console."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        # `atomic` would take SQLite's write lock.
        with connection.cursor() as cursor:
            cursor.execute("SAVEPOINT one_moment")
            try:
                yield
            finally:
                cursor.execute("RELEASE one_moment")
