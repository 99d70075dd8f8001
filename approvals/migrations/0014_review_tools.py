import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0013_inventories"),
    ]

    operations = [
        migrations.AlterField(
            model_name="delivery",
            name="kind",
            field=models.CharField(
                choices=[
                    ("request.waiting", "Waiting"),
                    ("request.escalated", "Escalated"),
                    ("request.handed_over", "Handed Over"),
                    ("test", "Test"),
                ],
                max_length=32,
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="group",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.event",
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="likeness",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="verdict",
            name="standing_salt",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AlterField(
            model_name="execution",
            name="ending",
            field=models.CharField(
                blank=True,
                choices=[
                    ("held", "Awaiting its turn"),
                    ("pending", "Needs review"),
                    ("approved", "Approved"),
                    ("queued", "Queued"),
                    ("running", "Running"),
                    ("awaiting_release", "Needs release"),
                    ("rejected", "Rejected"),
                    ("asked", "Question asked"),
                    ("denied", "Denied by policy"),
                    ("refused", "Refused"),
                    ("expired", "Expired"),
                    ("withdrawn", "Withdrawn"),
                    ("lapsed", "Approval lapsed"),
                    ("finished", "Finished"),
                    ("timed_out", "Timed out"),
                    ("out_of_memory", "Out of memory"),
                    ("stopped", "Stopped"),
                    ("unknown", "Outcome unknown"),
                    ("discarded", "Discarded"),
                ],
                db_default="",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="rehearsal",
            name="status",
            field=models.CharField(
                choices=[
                    ("held", "Awaiting its turn"),
                    ("pending", "Needs review"),
                    ("approved", "Approved"),
                    ("queued", "Queued"),
                    ("running", "Running"),
                    ("awaiting_release", "Needs release"),
                    ("rejected", "Rejected"),
                    ("asked", "Question asked"),
                    ("denied", "Denied by policy"),
                    ("refused", "Refused"),
                    ("expired", "Expired"),
                    ("withdrawn", "Withdrawn"),
                    ("lapsed", "Approval lapsed"),
                    ("finished", "Finished"),
                    ("timed_out", "Timed out"),
                    ("out_of_memory", "Out of memory"),
                    ("stopped", "Stopped"),
                    ("unknown", "Outcome unknown"),
                    ("discarded", "Discarded"),
                ],
                db_index=True,
                default="queued",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="request",
            name="status",
            field=models.CharField(
                choices=[
                    ("held", "Awaiting its turn"),
                    ("pending", "Needs review"),
                    ("approved", "Approved"),
                    ("queued", "Queued"),
                    ("running", "Running"),
                    ("awaiting_release", "Needs release"),
                    ("rejected", "Rejected"),
                    ("asked", "Question asked"),
                    ("denied", "Denied by policy"),
                    ("refused", "Refused"),
                    ("expired", "Expired"),
                    ("withdrawn", "Withdrawn"),
                    ("lapsed", "Approval lapsed"),
                    ("finished", "Finished"),
                    ("timed_out", "Timed out"),
                    ("out_of_memory", "Out of memory"),
                    ("stopped", "Stopped"),
                    ("unknown", "Outcome unknown"),
                    ("discarded", "Discarded"),
                ],
                default="held",
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "colleague",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="comments",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reply", models.TextField(blank=True)),
                ("replied_at", models.DateTimeField(null=True)),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="question",
                        to="approvals.request",
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StandingApproval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seals", models.JSONField()),
                ("salt", models.CharField(max_length=64)),
                ("expires_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("end", models.CharField(blank=True, max_length=16)),
                (
                    "decision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="standing",
                        to="approvals.decision",
                    ),
                ),
                (
                    "ended_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "ended_in",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.event",
                    ),
                ),
                (
                    "granted_in",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.event",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.session",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.team",
                    ),
                ),
                (
                    "token",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.token",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="verdict",
            name="standing",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="verdicts",
                to="approvals.standingapproval",
            ),
        ),
        migrations.CreateModel(
            name="Viewer",
            fields=[
                ("socket", models.TextField(primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="viewers",
                        to="approvals.request",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="standingapproval",
            index=models.Index(
                condition=models.Q(("ended_at", None)),
                fields=["token", "expires_at"],
                name="standing",
            ),
        ),
    ]
