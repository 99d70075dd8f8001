from django.db import migrations

REFUSE = """
CREATE TRIGGER approvals_event_no_{operation} BEFORE {operation} ON approvals_event
BEGIN SELECT RAISE(ABORT, 'audit events are append-only'); END
"""


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]

    operations = [
        migrations.RunSQL([REFUSE.format(operation=operation)])
        for operation in ("update", "delete")
    ]
