from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0017_file_operations")]

    operations = [
        migrations.AddField(
            model_name="session",
            name="series",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="session",
            name="is_halted",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
