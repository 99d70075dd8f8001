from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0022_long_sessions")]

    operations = [
        migrations.AddField(
            model_name="execution", name="opened", field=models.JSONField(null=True)
        ),
    ]
