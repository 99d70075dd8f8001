from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0023_opened_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="checkpoint",
            name="stamp",
            field=models.BinaryField(null=True),
        ),
        migrations.AddField(
            model_name="checkpoint",
            name="stamp_problem",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="checkpoint",
            name="stamped_at",
            field=models.DateTimeField(null=True),
        ),
    ]
