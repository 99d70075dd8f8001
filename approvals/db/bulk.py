"""Work that takes many queries."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from django.db import connection, transaction
from django.db.models import Model

T = TypeVar("T")


def batched(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """By default, fewer than any database takes as the parameters of one query."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def insert_plain(
    model: type[Model],
    shared: Mapping[str, object],
    names: Sequence[str],
    rows: Iterable[Sequence[str | int]],
    *,
    may_exist: bool = False,
) -> None:
    """Rows that differ only in texts and numbers. It makes no objects, so the lock is held briefly.

    `shared` and `names` must cover each field but the key.
    """
    quote = connection.ops.quote_name
    fields = {field.name: field for field in model._meta.concrete_fields}
    start = [fields[name].get_db_prep_save(value, connection) for name, value in shared.items()]
    columns = [quote(str(fields[name].column)) for name in (*shared, *names)]
    head = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns)}) VALUES "
    places, tail = f"({', '.join(['%s'] * len(columns))})", " ON CONFLICT DO NOTHING" * may_exist
    for some in batched(rows, 250):
        values = [value for row in some for value in (*start, *row)]
        with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
            cursor.execute(head + ", ".join([places] * len(some)) + tail, values)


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
