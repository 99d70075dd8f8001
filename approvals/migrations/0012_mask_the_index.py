"""The search index held sensitive values in clear. The console builds it again, masked."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("approvals", "0011_answers")]

    operations = [
        migrations.RunSQL(f"DELETE FROM approvals_{table}", migrations.RunSQL.noop)
        for table in ("searchtext", "searchentry", "searchprogress")
    ]
