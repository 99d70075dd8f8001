"""Copies the rows of a SQLite file into the console's database, whichever kind that is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from django.db.utils import ConnectionHandler

from approvals.db.bulk import batched
from approvals.errors import Invalid
from approvals.files.store import SharedFiles
from approvals.models import FilePreview, FileReference, Task, WithheldFile
from approvals.queries import datasets

SNAPSHOT = "snapshot"
ROWS_A_STEP = 200
# Django makes the first two itself, and a restore signs everybody out.
_NOT_COPIED = {"contenttypes", "auth", "sessions"}
# The index is built again, and the processes are gone.
_NOT_COPIED |= {f"approvals.Search{name}" for name in ("Entry", "File", "Passage", "Progress")}
_NOT_COPIED |= {f"approvals.{name}" for name in ("WebProcess", "Runner", "ProfileStatus", "Viewer")}


@contextmanager
def opened(path: Path) -> Iterator[None]:
    """Makes the file the database named SNAPSHOT."""
    settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    connections[SNAPSHOT] = ConnectionHandler({"default": {}, SNAPSHOT: settings})[SNAPSHOT]
    try:
        yield
    finally:
        connections[SNAPSHOT].close()
        del connections[SNAPSHOT]


def leave_out_the_short_lived() -> None:
    """Previews and tasks are not meant to last, so their bytes must not stay in the file."""
    with connections[SNAPSHOT].cursor() as cursor:
        cursor.execute("PRAGMA secure_delete = ON")
    for model in (FilePreview, Task):
        model.objects.using(SNAPSHOT).all().delete()


def files_held() -> Iterator[tuple[int | str, str]]:
    """Each with its place in the store."""
    sessions, rehearsals = (
        model.objects.using(SNAPSHOT).values_list("session__team_id", "sha256")
        for model in (FileReference, WithheldFile)
    )
    yield from sessions.union(rehearsals).iterator()
    yield from ((SharedFiles.PLACE, sha256) for sha256 in set(datasets.files_held(SNAPSHOT)))


def bring_up_to_date() -> None:
    try:
        migrations = MigrationLoader(connections[SNAPSHOT])
        known = migrations.disk_migrations.keys()
        if any(key[0] == "approvals" and key not in known for key in migrations.applied_migrations):
            raise Invalid("That backup was made by a newer Mayrun. Restore it with that one.")
        # The command takes only the databases that it finds in the settings.
        connections.settings[SNAPSHOT] = connections[SNAPSHOT].settings_dict
        call_command("migrate", database=SNAPSHOT, verbosity=0)
    except DatabaseError as error:
        raise Invalid(f"The backup's database is damaged: {error}.") from None
    finally:
        connections.settings.pop(SNAPSHOT, None)


def copy_all() -> None:
    """Call it inside a transaction: references are checked at the commit."""
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.managed and not {model._meta.app_label, model._meta.label} & _NOT_COPIED
    ]
    for model in models:
        _copy(model)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy(model: type[Model]) -> None:
    """In SQL, since saving a model would set its automatic times anew."""
    fields, quoted = model._meta.concrete_fields, connection.ops.quote_name
    columns = ", ".join(quoted(str(field.column)) for field in fields)
    places = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {quoted(model._meta.db_table)} ({columns}) VALUES ({places})"
    stored = model._base_manager.using(SNAPSHOT).order_by("pk")
    rows = (
        [
            field.get_db_prep_save(value, connection)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in stored.values_list(*(field.attname for field in fields)).iterator(ROWS_A_STEP)
    )
    with connection.cursor() as cursor:
        for step in batched(rows, ROWS_A_STEP):
            cursor.executemany(insert, step)
