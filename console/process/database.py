"""Tells a console's database from an empty one, and from another application's."""

from django.apps import apps
from django.db import connection

# The first migration makes these, in one transaction.
_MARKS = {"approvals_event", "approvals_policyversion", "approvals_profileversion"}

# In every schema, but for those that an extension brought.
_POSTGRESQL_TABLES = """
SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)' AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
)
"""


def holds_a_console() -> bool:
    return _tables() >= _MARKS


def foreign_tables() -> list[str]:
    """Empty for a console's database, whatever else its owner keeps there."""
    if (tables := _tables()) >= _MARKS:
        return []
    # A first start that was cut short leaves some of Django's.
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    return sorted(tables - ours - {"django_migrations"})


def _tables() -> set[str]:
    if connection.vendor != "postgresql":
        return set(connection.introspection.table_names())
    with connection.cursor() as cursor:
        cursor.execute(_POSTGRESQL_TABLES)
        return {name for (name,) in cursor.fetchall()}
