from typing import Any

from django.db import migrations

COLUMNS = ("title", "code", "output", "reasons", "context", "files", "digests")
SQL = {
    "sqlite": [
        f"""
        CREATE VIRTUAL TABLE approvals_searchtext USING fts5(
            {", ".join(COLUMNS)}, tokenize = 'trigram', columnsize = 0
        )
        """
    ],
    "postgresql": [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        f"""
        CREATE TABLE approvals_searchtext (
            rowid bigint PRIMARY KEY,
            oid bigint GENERATED ALWAYS AS (rowid) STORED UNIQUE,
            {", ".join(f"{name} text NOT NULL" for name in COLUMNS)}
        )
        """,
        # Django's `icontains` compares in upper case.
        f"""
        CREATE INDEX approvals_searchtext_trigrams ON approvals_searchtext
        USING gin ({", ".join(f"UPPER({name}) gin_trgm_ops" for name in COLUMNS)})
        """,
    ],
}


def create(apps: Any, editor: Any) -> None:
    for statement in SQL[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_append_only_events")]

    operations = [migrations.RunPython(create)]
