import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0018_series"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="datasets",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.CreateModel(
            name="Dataset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("is_confidential", models.BooleanField(default=False)),
                ("teams", models.ManyToManyField(related_name="datasets", to="approvals.team")),
            ],
        ),
        migrations.CreateModel(
            name="DatasetVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha256", models.CharField(max_length=64)),
                ("file_count", models.PositiveIntegerField()),
                ("size", models.PositiveBigIntegerField()),
                ("sample", models.JSONField()),
                ("added_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("is_removed", models.BooleanField(default=False)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="approvals.dataset",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
