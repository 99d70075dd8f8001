"""Queries that are turned into SQL once. That takes Django ten times as long as running them.

They are for the path that every run takes. This leans on how Django 5.2 evaluates a queryset.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import (
    BigIntegerField,
    DateTimeField,
    Expression,
    Field,
    QuerySet,
    TextField,
    UUIDField,
)

T = TypeVar("T")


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
        queryset, compiler, (sql, params) = self._compiled
        compiler = copy.copy(compiler)
        compiler.connection = connection = connections[DEFAULT_DB_ALIAS]
        values = [
            each.output_field.get_db_prep_value(arguments[each.position], connection)
            if isinstance(each, Given)
            else each
            for each in params
        ]
        compiler.as_sql = lambda: (sql, values)
        queryset = queryset.all()
        queryset.query.get_compiler = lambda *_, **__: compiler
        return list(queryset)

    def first(self, *arguments: object) -> T | None:
        return next(iter(self.all(*arguments)), None)

    @cached_property
    def _compiled(self) -> tuple[Any, Any, tuple[str, Any]]:
        queryset = self._build()
        compiler = queryset.all().query.get_compiler(DEFAULT_DB_ALIAS)
        return queryset, compiler, compiler.as_sql()


def an_id(position: int = 0) -> Given:
    return Given(position, BigIntegerField)


def a_uuid(position: int = 0) -> Given:
    return Given(position, UUIDField)


def a_text(position: int = 0) -> Given:
    return Given(position, TextField)


def a_time(position: int = 0) -> Given:
    return Given(position, DateTimeField)
