import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0014_review_tools")]

    operations = [
        migrations.CreateModel(
            name="FilePreview",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("sha256", models.CharField(max_length=64)),
                ("size", models.PositiveBigIntegerField()),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("runner_id", models.UUIDField(null=True)),
                ("reading", models.TextField(blank=True)),
                ("failure", models.TextField(blank=True)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("request", "sha256"), name="one_preview")
                ],
            },
        ),
    ]
