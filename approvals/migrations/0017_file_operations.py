from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0016_keys")]

    operations = [
        migrations.AddField(
            model_name="request",
            name="is_file_operation",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="session",
            name="file_operations",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
    ]
