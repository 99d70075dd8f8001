"""Queries that are turned into SQL once. That takes Django ten times as long as running them.

They are for what every run, decision or second brings. Only this file leans on Django's private
parts, and tests/approvals/test_prepared.py compares its results with Django's own.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property, lru_cache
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
    Model,
    QuerySet,
    TextField,
    UUIDField,
    query,
)
from django.db.models.base import ModelState

T = TypeVar("T")
SHARED_ROWS = 64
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
    def __init__(self, build: "Callable[[], QuerySet[Any, T]]", *, is_shared: bool = False) -> None:
        """`build` is called once, so whatever varies, the time too, must be a Given.

        If it `is_shared`, equal rows give one object, with all that it has worked out. Nobody may
        change that object.
        """
        self._build, self._is_shared = build, is_shared

    def all(self, *arguments: object) -> list[T]:
        return self._plan.read(arguments)

    def first(self, *arguments: object) -> T | None:
        return next(iter(self._plan.read(arguments)), None)

    @cached_property
    def _plan(self) -> "_Plan":
        return _Plan(self._build(), is_shared=self._is_shared)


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

    def __init__(self, queryset: Any, *, is_shared: bool = False) -> None:
        kind = queryset._iterable_class
        is_plain = kind is query.ModelIterable or kind in _SHAPES
        if not is_plain or queryset._prefetch_related_lookups or queryset.query.extra:
            raise TypeError("This cannot be prepared. Use models or `values_list`, in one query.")
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._params = compiler.as_sql()
        self._given = [(i, each) for i, each in enumerate(self._params) if isinstance(each, Given)]
        converters = compiler.get_converters([column for column, _, _ in compiler.select])
        steps = [(i, step, column) for i, (some, column) in converters.items() for step in some]
        shape, connection = _SHAPES.get(kind) or _as_model(compiler), compiler.connection

        def shaped(row: Sequence[Any]) -> object:
            values = list(row)
            for position, convert, column in steps:
                if (value := values[position]) is not None:
                    values[position] = convert(value, column, connection)
            return shape(values)

        self._shaped = lru_cache(SHARED_ROWS)(shaped) if is_shared else shaped

    def read(self, arguments: Sequence[object]) -> list[Any]:
        connection, values = connections[DEFAULT_DB_ALIAS], list(self._params)
        for i, each in self._given:
            values[i] = each.output_field.get_db_prep_value(arguments[each.position], connection)
        with connection.cursor() as cursor:
            cursor.execute(self._sql, values)
            rows = cursor.fetchall()
        return list(map(self._shaped, rows))


def _as_model(compiler: Any) -> Callable[[Sequence[Any]], object]:
    build, annotations = _builder(compiler.klass_info, compiler.select), compiler.annotation_col_map

    def as_model(row: Sequence[Any]) -> object:
        instance = build(row)
        for name, column in annotations.items():
            setattr(instance, name, row[column])
        return instance

    return as_model


def _builder(info: Any, select: Any) -> Callable[[Sequence[Any]], Model | None]:
    """It leaves out `Model.__init__`, which is half the cost of a query."""
    model, columns = info["model"], info["select_fields"]
    own = slice(columns[0], columns[-1] + 1)
    names = [column.target.attname for column, _, _ in select[own]]
    key = columns[names.index(model._meta.pk.attname)]
    related = [
        (_builder(each, select), each["local_setter"], each["remote_setter"])
        for each in info.get("related_klass_infos", ())
    ]

    def build(row: Sequence[Any]) -> Model | None:
        if row[key] is None:
            return None
        instance: Model = object.__new__(model)
        vars(instance).update(zip(names, row[own], strict=True), _state=ModelState())
        instance._state.db, instance._state.adding = DEFAULT_DB_ALIAS, False
        for build_other, set_here, set_there in related:
            set_here(instance, other := build_other(row))
            if other is not None:
                set_there(other, instance)
        return instance

    return build


def an_id(position: int = 0) -> Given:
    return Given(position, BigIntegerField)


def a_uuid(position: int = 0) -> Given:
    return Given(position, UUIDField)


def a_text(position: int = 0) -> Given:
    return Given(position, TextField)


def a_time(position: int = 0) -> Given:
    return Given(position, DateTimeField)
