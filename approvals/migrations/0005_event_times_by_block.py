from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_escalation_index")]

    # approvals/search/events.py asks by the same expression.
    operations = [
        migrations.RunSQL(
            "CREATE INDEX event_times_by_block ON approvals_event ((number / 1024), at)",
            "DROP INDEX event_times_by_block",
        )
    ]
