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
        with _one_at_a_time(environment):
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


def prepare(for_demo: bool = False) -> None:
    """Load Django, migrate, and add the default team and profile."""
    if for_demo and not os.environ.get("MAYRUN_DATA"):
        # The record is permanent, so a demo stays out of the real one unless asked.
        os.environ["MAYRUN_DATA"] = f"{_environment().folder}-demo"
    load_django()
    from approvals.actions.teams import set_up_defaults

    try:
        with _one_at_a_time(_environment()):
            migrations = MigrationExecutor(connection)
            if migrations.migration_plan(migrations.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0)
            set_up_defaults()
    except DatabaseError as error:
        database = connection.settings_dict["NAME"]
        raise CannotStart(f"The database {database} cannot be used: {error}.") from None


def _environment() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        fault = error.errors()[0]
        raise CannotStart(f"MAYRUN_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None


def _one_at_a_time(environment: Environment) -> FileLock:
    return FileLock(environment.folder / "startup.lock")
