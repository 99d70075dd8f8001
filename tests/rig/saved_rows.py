"""Makes the same rows for many tests, by making them once and then copying them in."""

import copy
import time

from django.apps import apps
from django.db import connection

# Then they are made again, so that their times stay about those of the test.
FRESH_SECONDS = 5


class SavedRows:
    """`make` must only fill tables that are empty. Each call gets its own copy of its result."""

    def __init__(self, make):
        self._make = make
        self._fresh_until = 0

    def __call__(self):
        if time.monotonic() < self._fresh_until:
            _insert(self._rows)
        else:
            before, self._result, after = _rows(), self._make(), _rows()
            assert all(after[model] == rows for model, rows in before.items())
            self._rows = {model: rows for model, rows in after.items() if model not in before}
            self._fresh_until = time.monotonic() + FRESH_SECONDS
        return copy.deepcopy(self._result)


def _rows():
    models = apps.get_app_config("approvals").get_models(include_auto_created=True)
    rows = {
        model: list(map(_stored, model._base_manager.all()))
        for model in models
        if model._meta.managed
    }
    return {model: each for model, each in rows.items() if each}


def _stored(row):
    fields = row._meta.concrete_fields
    values = (field.get_prep_value(getattr(row, field.attname)) for field in fields)
    return [bytes(each) if isinstance(each, memoryview) else each for each in values]


def _insert(saved):
    """In SQL, since saving a model would set its automatic times anew."""
    with connection.cursor() as cursor:
        for model, rows in saved.items():
            fields = model._meta.concrete_fields
            columns = ", ".join(f'"{field.column}"' for field in fields)
            places = ", ".join(["%s"] * len(fields))
            cursor.executemany(
                f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({places})',
                [
                    [f.get_db_prep_save(v, connection) for f, v in zip(fields, row, strict=True)]
                    for row in rows
                ],
            )
