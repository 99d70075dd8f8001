from typing import Any

from django.db import migrations

SQL = {
    "sqlite": [
        *(
            f"""
            CREATE TRIGGER approvals_event_no_{operation} BEFORE {operation} ON approvals_event
            BEGIN SELECT RAISE(ABORT, 'audit events are append-only'); END
            """
            for operation in ("update", "delete")
        ),
        # REPLACE deletes whatever has the same key or row id, and fires no delete trigger.
        """
        CREATE TRIGGER approvals_event_no_replace BEFORE INSERT ON approvals_event
        WHEN EXISTS (SELECT 1 FROM approvals_event WHERE number = NEW.number OR rowid = NEW.rowid)
        BEGIN SELECT RAISE(ABORT, 'audit events are append-only'); END
        """,
    ],
    "postgresql": [
        """
        CREATE FUNCTION approvals_event_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'audit events are append-only'; END
        $$
        """,
        *(
            f"""
            CREATE TRIGGER approvals_event_no_{operation} BEFORE {operation} ON approvals_event
            FOR EACH STATEMENT EXECUTE FUNCTION approvals_event_refuse()
            """
            for operation in ("update", "delete", "truncate")
        ),
    ],
}


def create(apps: Any, editor: Any) -> None:
    for statement in SQL[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]

    operations = [migrations.RunPython(create)]
