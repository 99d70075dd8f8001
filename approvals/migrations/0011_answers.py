import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import approvals.models.sessions
import approvals.policy.sensitive.masking


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0010_allowed_profiles"),
    ]

    operations = [
        migrations.AddField(
            model_name="heldresult",
            name="draft",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="heldresult",
            name="holds_output",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="releasedecision",
            name="struck_files",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="releasedecision",
            name="struck_lines",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="searchprogress",
            name="scanner",
            field=models.CharField(
                default=approvals.policy.sensitive.masking.scanner_version, max_length=64
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="confidential",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="session",
            name="mask_key",
            field=models.CharField(default=approvals.models.sessions.new_mask_key, max_length=32),
        ),
        migrations.AddField(
            model_name="session",
            name="outlines",
            field=models.JSONField(default=dict),
        ),
        migrations.CreateModel(
            name="Answer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message", models.TextField(blank=True)),
                ("output", models.TextField(blank=True)),
                ("exit_code", models.IntegerField(null=True)),
                ("names", models.JSONField(default=dict)),
                ("contacts", models.JSONField(default=list)),
                ("masked", models.JSONField(default=dict)),
                ("passed", models.JSONField(default=dict)),
                ("struck_lines", models.PositiveIntegerField(default=0)),
                ("struck_files", models.PositiveIntegerField(default=0)),
                ("given_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="answer",
                        to="approvals.request",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.snapshot",
                    ),
                ),
            ],
        ),
    ]
