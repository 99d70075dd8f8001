"""Creates what a command needs in the data folder and the database, and loads Django."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.apps import apps
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from pydantic import ValidationError

from console.process import data_folder
from console.settings.environment import CannotStart, Environment

# These lead to a real console's record, keys and address.
_OF_A_REAL_CONSOLE = (
    *("DATABASE_URL", "REDIS_URL", "MAYRUN_STORAGE_URL", "MAYRUN_PUBLIC_URL"),
    *("MAYRUN_SIGNING_KEY", "MAYRUN_CHECKPOINT_FOLDER", "MAYRUN_CHECKPOINT_WEBHOOK"),
    *("MAYRUN_STAMP_URL", "MAYRUN_STAMP_ROOT"),
)
# The first migration makes these, in one transaction.
_MARKS = {"approvals_event", "approvals_policyversion", "approvals_profileversion"}
# In every schema, but for those that an extension brought.
_POSTGRESQL_TABLES = """
SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)' AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
)
"""


def load_django() -> None:
    environment = _environment()
    try:
        data_folder.set_up(environment)
    except data_folder.Exposed as file:
        raise CannotStart(
            f"Other users can open {file}, and its mode cannot be changed. Make it this user's "
            "own, or set MAYRUN_DATA to a folder on a disk that keeps modes."
        ) from None
    except OSError as error:
        raise CannotStart(
            f"The data folder {environment.folder} cannot be used: {error.strerror}. "
            "Set MAYRUN_DATA to a folder that you can write to."
        ) from None
    _set_up_django()


def keep_apart(folder: str) -> list[str]:
    """Makes this process a console of its own. Returns the variables that it drops for that."""
    os.environ["MAYRUN_DATA"] = folder
    return [name for name in _OF_A_REAL_CONSOLE if os.environ.pop(name, None)]


def keep_a_demo_apart() -> list[str]:
    """The record is permanent, so a demo stays out of the real one unless asked."""
    if os.environ.get("MAYRUN_DATA"):
        return []
    return keep_apart(f"{Environment.model_construct().folder}-demo")


def load_django_to_read() -> None:
    """Creates no data folder if there is no database for it to go with."""
    if _has_a_database():
        load_django()
    else:
        _set_up_django()


def prepare(*, with_defaults: bool = True) -> None:
    """Once Django is loaded: migrate, and add the default team and profile."""
    from approvals.actions.teams import set_up_defaults
    from approvals.db import locks
    from approvals.files import store

    with _explained(), locks.exclusive("startup"):
        ensure_database_is_ours()
        migrations = MigrationExecutor(connection)
        if migrations.migration_plan(migrations.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0)
        if with_defaults:
            set_up_defaults()
        store.store_id()


def prepare_if_there() -> bool:
    """For a command that only reads. With no console, it creates no database."""
    if not _has_a_database():
        return False
    ensure_database_is_ours()
    if is_there := _holds_a_console():
        prepare()
    return is_there


def ensure_database_is_ours() -> None:
    with _explained():
        tables = _foreign_tables()
    if tables:
        setting = "MAYRUN_DATA" if connection.vendor == "sqlite" else "DATABASE_URL"
        raise CannotStart(
            f"The database {connection.settings_dict['NAME']} is not Mayrun's: it has other "
            f"tables, such as {tables[0]}. Nothing was added to it. "
            f"Unset {setting}, or point it at an empty one."
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotStart(f"Files cannot be stored. {error.strerror}.") from None
    except DatabaseError as error:
        name, cause = connection.settings_dict["NAME"], str(error).partition("\n")[0]
        raise CannotStart(f"The database {name} cannot be used: {cause}.") from None


def _has_a_database() -> bool:
    environment = _environment()
    return environment.database_url is not None or environment.database_file.exists()


def _set_up_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings.base"
    django.setup()


def _environment() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        fault = error.errors()[0]
        field = str(fault["loc"][0])
        name = field if field.isupper() else f"MAYRUN_{field.upper()}"
        raise CannotStart(f"{name}: {fault['msg']}.") from None


def _holds_a_console() -> bool:
    return _tables() >= _MARKS


def _foreign_tables() -> list[str]:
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
