"""Queries that are turned into SQL once. That takes Django ten times as long as running them.

They are for what every run, decision or second brings. Only this file leans on Django's private
parts, and tests/approvals/test_prepared.py compares its results with Django's own.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from itertools import cycle, islice
from operator import itemgetter
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import (
    BigIntegerField,
    DateTimeField,
    Expression,
    Field,
    QuerySet,
    TextField,
    UUIDField,
    query,
)

T = TypeVar("T")
_SHAPES: dict[type, Any] = {
    query.ValuesListIterable: tuple,
    query.FlatValuesListIterable: itemgetter(0),
}


class Given(Expression):
    """Stands for the call's argument at this position."""

    def __init__(self, position: int, kind: "Callable[[], Field[Any, Any]]") -> None:
        super().__init__(output_field=kind())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


class Prepared(Generic[T]):
    def __init__(self, build: "Callable[[], QuerySet[Any, T]]") -> None:
        """`build` is called once, so whatever varies, the time too, must be a Given."""
        self._build = build

    def all(self, *arguments: object) -> list[T]:
        return self._plan.read(arguments)

    def first(self, *arguments: object) -> T | None:
        return next(iter(self.all(*arguments)), None)

    @cached_property
    def _plan(self) -> "_Plan":
        return _Plan(self._build())


class PreparedForIds(Generic[T]):
    """For `id__in` a list of UUIDs. It is padded to a power of two, so that few plans serve all."""

    def __init__(self, build: "Callable[[list[Given]], QuerySet[Any, T]]") -> None:
        self._for_length = cache(lambda n: _Plan(build([a_uuid(-n + i) for i in range(n)])))

    def all(self, ids: Collection[UUID], *arguments: object) -> list[T]:
        if not ids:
            return []
        length = 1 << (len(ids) - 1).bit_length()
        return self._for_length(length).read([*arguments, *islice(cycle(ids), length)])


class _Plan:
    """All that evaluating a queryset works out before it has its first row."""

    def __init__(self, queryset: Any) -> None:
        kind = queryset._iterable_class
        is_plain = kind is query.ModelIterable or kind in _SHAPES
        if not is_plain or queryset._prefetch_related_lookups or queryset.query.extra:
            raise TypeError("This cannot be prepared. Use models or `values_list`, in one query.")
        self._compiler = compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._params = compiler.as_sql()
        self._converters = compiler.get_converters([column for column, _, _ in compiler.select])
        self._shape = _SHAPES.get(kind) or _as_model(compiler)

    def read(self, arguments: Sequence[object]) -> list[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        values = [
            each.output_field.get_db_prep_value(arguments[each.position], connection)
            if isinstance(each, Given)
            else each
            for each in self._params
        ]
        with connection.cursor() as cursor:
            cursor.execute(self._sql, values)
            rows = cursor.fetchall()
        return list(map(self._shape, self._compiler.apply_converters(rows, self._converters)))


def _as_model(compiler: Any) -> Callable[[Sequence[Any]], object]:
    model, columns = compiler.klass_info["model"], compiler.klass_info["select_fields"]
    own = slice(columns[0], columns[-1] + 1)
    names = [column.target.attname for column, _, _ in compiler.select[own]]
    populators = query.get_related_populators  # type: ignore[attr-defined]
    related = populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)

    def as_model(row: Sequence[Any]) -> object:
        instance = model.from_db(DEFAULT_DB_ALIAS, names, row[own])
        for populator in related:
            populator.populate(row, instance)
        for name, column in compiler.annotation_col_map.items():
            setattr(instance, name, row[column])
        return instance

    return as_model


def an_id(position: int = 0) -> Given:
    return Given(position, BigIntegerField)


def a_uuid(position: int = 0) -> Given:
    return Given(position, UUIDField)


def a_text(position: int = 0) -> Given:
    return Given(position, TextField)


def a_time(position: int = 0) -> Given:
    return Given(position, DateTimeField)
