"""Files and long texts get tables of their own in the search index, which is built again."""

import uuid
from collections.abc import Iterator
from typing import Any

from django.db import migrations, models

COLUMNS = ("title", "code", "output", "reasons", "context", "digests")
PARTS = {"approvals_searchfile": ("name", "sha256"), "approvals_searchpassage": ("text",)}


def for_sqlite() -> Iterator[str]:
    options = "tokenize = 'trigram', columnsize = 0"
    yield "DROP TABLE approvals_searchtext"
    yield f"CREATE VIRTUAL TABLE approvals_searchtext USING fts5({', '.join(COLUMNS)}, {options})"
    for table, columns in PARTS.items():
        fts, names = f"{table}_fts", ", ".join(columns)
        new, old = (", ".join(f"{row}.{n}" for n in ("id", *columns)) for row in ("new", "old"))
        add = f"INSERT INTO {fts} (rowid, {names}) VALUES ({new});"
        drop = f"INSERT INTO {fts} ({fts}, rowid, {names}) VALUES ('delete', {old});"
        content = f"content = '{table}', content_rowid = 'id'"
        yield f"CREATE VIRTUAL TABLE {fts} USING fts5({names}, {content}, {options})"
        yield f"CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN {add} END"
        yield f"CREATE TRIGGER {table}_deleted AFTER DELETE ON {table} BEGIN {drop} END"
        changed = f"AFTER UPDATE OF id, {names} ON {table}"
        yield f"CREATE TRIGGER {table}_changed {changed} BEGIN {drop} {add} END"


def for_postgresql() -> Iterator[str]:
    yield "TRUNCATE approvals_searchtext"
    # The table's trigram index goes with the column.
    yield "ALTER TABLE approvals_searchtext DROP COLUMN files"
    for table, columns in {"approvals_searchtext": COLUMNS, **PARTS}.items():
        pieces = ", ".join(f"UPPER({name}) gin_trgm_ops" for name in columns)
        yield f"CREATE INDEX {table}_trigrams ON {table} USING gin ({pieces})"


def create(apps: Any, editor: Any) -> None:
    for statement in for_sqlite() if editor.connection.vendor == "sqlite" else for_postgresql():
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0020_chunks")]

    operations = [
        migrations.RunSQL("DELETE FROM approvals_searchentry"),
        migrations.RunSQL("DELETE FROM approvals_searchprogress"),
        migrations.RemoveField(model_name="searchtext", name="files"),
        migrations.CreateModel(
            name="SearchFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("session_id", models.UUIDField()),
                ("key", models.BigIntegerField()),
                ("since", models.IntegerField(db_index=True)),
                ("until", models.IntegerField(null=True)),
                ("name", models.TextField()),
                ("sha256", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="SearchPassage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("entry_number", models.IntegerField(db_index=True)),
                ("place", models.TextField()),
                ("start", models.IntegerField()),
                ("text", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="searchentry",
            name="turn",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="searchprogress",
            name="stamp",
            field=models.UUIDField(default=uuid.uuid4),
        ),
        migrations.AlterField(
            model_name="searchentry",
            name="session_id",
            field=models.UUIDField(),
        ),
        migrations.AddIndex(
            model_name="searchentry",
            index=models.Index(fields=["session_id", "turn"], name="turns_of_a_session"),
        ),
        migrations.AddIndex(
            model_name="searchfile",
            index=models.Index(fields=["session_id", "key"], name="files_of_a_session"),
        ),
        migrations.AddIndex(
            model_name="searchfile",
            index=models.Index(
                condition=models.Q(("until__isnull", False)), fields=["until"], name="files_gone"
            ),
        ),
        migrations.RunPython(create),
    ]
