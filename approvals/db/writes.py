"""Writes by column, for what every run brings. Django takes far longer to compile each one."""

from collections.abc import Mapping
from copy import copy
from functools import cache
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import Expression, Field, Model


class Plus(NamedTuple):
    """For `update`: what the column holds, and so much more."""

    amount: int


def insert(*rows: Model) -> None:
    """New rows of one model. A row on its own gets its generated key."""
    if not rows:
        return
    model, connection = type(rows[0]), connections[DEFAULT_DB_ALIAS]
    sql, fields = _insertion(model)
    values = [
        [field.get_db_prep_save(_value(row, field), connection) for field in fields] for row in rows
    ]
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        if len(rows) > 1:
            cursor.executemany(sql, values)
        elif rows[0].pk is not None:
            cursor.execute(sql, values[0])
        elif connection.vendor == "sqlite":
            rows[0].pk = cursor.execute(sql, values[0]).lastrowid
        else:
            cursor.execute(f"{sql} RETURNING id", values[0])
            (rows[0].pk,) = cursor.fetchone()
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(model: type[Model], where: Mapping[str, object], **values: object) -> int:
    """Of the rows whose fields equal those in `where`. Returns how many there were."""
    connection = connections[DEFAULT_DB_ALIAS]
    sums = tuple(name for name, value in values.items() if isinstance(value, Plus))
    sql, fields = _update(model, tuple(values), sums, tuple(where))
    given = [each.amount if isinstance(each, Plus) else each for each in values.values()]
    prepared = [
        field.get_db_prep_save(value, connection)
        for field, value in zip(fields, [*given, *where.values()], strict=True)
    ]
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        cursor.execute(sql, prepared)
        return int(cursor.rowcount)


def change(row: Model, **values: object) -> None:
    """Sets the fields, in the database and on the row."""
    update(type(row), {"id": row.pk}, **values)
    for name, value in values.items():
        setattr(row, name, value)


def save(row: Model, *names: str) -> None:
    update(type(row), {"id": row.pk}, **{name: getattr(row, name) for name in names})


def _value(row: Model, field: "Field[Any, Any]") -> object:
    value = getattr(row, field.attname)
    if isinstance(value, Expression):
        # It stands for the column's default, which is a constant.
        setattr(row, field.attname, value := copy(field.db_default))
    return value


@cache
def _insertion(model: type[Model]) -> "tuple[str, list[Field[Any, Any]]]":
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns = ", ".join(_column(model, field.name) for field in fields)
    places = ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {_table(model)} ({columns}) VALUES ({places})", fields


@cache
def _update(
    model: type[Model], names: tuple[str, ...], sums: tuple[str, ...], where: tuple[str, ...]
) -> "tuple[str, list[Field[Any, Any]]]":
    def equation(name: str, *, is_sum: bool = False) -> str:
        column = _column(model, name)
        return f"{column} = {column} + %s" if is_sum else f"{column} = %s"

    settings = ", ".join(equation(name, is_sum=name in sums) for name in names)
    sql = f"UPDATE {_table(model)} SET {settings} WHERE {' AND '.join(map(equation, where))}"
    return sql, [_field(model, name) for name in (*names, *where)]


def _field(model: type[Model], name: str) -> "Field[Any, Any]":
    return next(each for each in model._meta.concrete_fields if name in (each.name, each.attname))


def _column(model: type[Model], name: str) -> str:
    return str(connections[DEFAULT_DB_ALIAS].ops.quote_name(str(_field(model, name).column)))


def _table(model: type[Model]) -> str:
    return str(connections[DEFAULT_DB_ALIAS].ops.quote_name(model._meta.db_table))
