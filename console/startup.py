"""Creates what a command needs in the data folder, and loads Django."""

import os
import secrets

import django
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock
from pydantic import ValidationError

from console.environment import Environment


class CannotStart(Exception):
    pass


def load_django() -> None:
    environment = _environment()
    try:
        environment.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(environment.folder / "secret-key.lock"):
            key_file = environment.secret_key_file
            if not key_file.exists() or not key_file.stat().st_size:
                key_file.touch(mode=0o600)
                key_file.write_text(secrets.token_urlsafe(50))
    except OSError as error:
        raise CannotStart(
            f"The data folder {environment.folder} cannot be used: {error.strerror}. "
            "Set MAYRUN_DATA to a folder that you can write to."
        ) from None
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()


def prepare(*, for_demo: bool = False, with_defaults: bool = True) -> None:
    """Load Django, migrate, and add the default team and profile."""
    if for_demo and not os.environ.get("MAYRUN_DATA"):
        # The record is permanent, so a demo stays out of the real one unless asked.
        os.environ["MAYRUN_DATA"] = f"{_environment().folder}-demo"
        for name in ("DATABASE_URL", "REDIS_URL", "MAYRUN_STORAGE_URL"):
            os.environ.pop(name, None)
    load_django()
    from approvals import locks, store
    from approvals.actions.teams import set_up_defaults

    try:
        with locks.exclusive("startup"):
            migrations = MigrationExecutor(connection)
            if migrations.migration_plan(migrations.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0)
            if with_defaults:
                set_up_defaults()
            store.store_id()
    except OSError as error:
        raise CannotStart(f"Files cannot be stored. {error.strerror}.") from None
    except DatabaseError as error:
        database = connection.settings_dict["NAME"]
        cause = str(error).partition("\n")[0]
        raise CannotStart(f"The database {database} cannot be used: {cause}.") from None


def _environment() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        fault = error.errors()[0]
        field = str(fault["loc"][0])
        name = field if field.isupper() else f"MAYRUN_{field.upper()}"
        raise CannotStart(f"{name}: {fault['msg']}.") from None
