"""The search index gains whole outputs, opened files and datasets' files, and is built again."""

from collections.abc import Iterator
from typing import Any

from django.db import migrations, models

TABLES = ("approvals_searchopenedfile", "approvals_searchdatasetfile")


def for_sqlite(table: str) -> Iterator[str]:
    fts, names = f"{table}_fts", "name, sha256"
    add = f"INSERT INTO {fts} (rowid, {names}) VALUES (new.id, new.name, new.sha256);"
    old = "old.id, old.name, old.sha256"
    drop = f"INSERT INTO {fts} ({fts}, rowid, {names}) VALUES ('delete', {old});"
    options = f"content = '{table}', content_rowid = 'id', tokenize = 'trigram', columnsize = 0"
    yield f"CREATE VIRTUAL TABLE {fts} USING fts5({names}, {options})"
    yield f"CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN {add} END"
    yield f"CREATE TRIGGER {table}_deleted AFTER DELETE ON {table} BEGIN {drop} END"
    changed = f"AFTER UPDATE OF id, {names} ON {table}"
    yield f"CREATE TRIGGER {table}_changed {changed} BEGIN {drop} {add} END"


def for_postgresql(table: str) -> Iterator[str]:
    pieces = "UPPER(name) gin_trgm_ops, UPPER(sha256) gin_trgm_ops"
    yield f"CREATE INDEX {table}_trigrams ON {table} USING gin ({pieces})"


def create(apps: Any, editor: Any) -> None:
    statements = for_sqlite if editor.connection.vendor == "sqlite" else for_postgresql
    for statement in (each for table in TABLES for each in statements(table)):
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0025_tasks"),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchDatasetFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("sha256", models.TextField()),
                ("path", models.TextField(null=True)),
                ("listing", models.UUIDField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="SearchOpenedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("sha256", models.TextField()),
                ("path", models.TextField(null=True)),
                ("entry_number", models.IntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="SearchPin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("entry_number", models.IntegerField(db_index=True)),
                ("listing", models.UUIDField(db_index=True)),
                ("version", models.CharField(db_index=True, max_length=64)),
            ],
        ),
        migrations.AddField(
            model_name="searchentry",
            name="is_erased",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="searchentry",
            name="is_output_cut",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="searchentry",
            name="may_have_opened_more",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="searchfile",
            name="path",
            field=models.TextField(null=True),
        ),
        migrations.AddIndex(
            model_name="searchentry",
            index=models.Index(
                condition=models.Q(("is_erased", True)),
                fields=["submitted_at"],
                name="erased_entries",
            ),
        ),
        migrations.AddIndex(
            model_name="searchentry",
            index=models.Index(
                condition=models.Q(("is_output_cut", True)),
                fields=["submitted_at"],
                name="cut_entries",
            ),
        ),
        migrations.AddIndex(
            model_name="searchentry",
            index=models.Index(
                condition=models.Q(("may_have_opened_more", True)),
                fields=["submitted_at"],
                name="unsure_entries",
            ),
        ),
        migrations.RunPython(create),
        # The console empties an index that another scan made, and builds it again.
        migrations.RunSQL("UPDATE approvals_searchprogress SET scanner = ''"),
    ]
