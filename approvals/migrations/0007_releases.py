import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0006_open_session_indexes"),
    ]

    operations = [
        migrations.RenameModel("RehearsalFile", "WithheldFile"),
        migrations.AlterField(
            model_name="withheldfile",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="withheld_files",
                to="approvals.session",
            ),
        ),
        migrations.CreateModel(
            name="HeldResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("answer", models.CharField(max_length=16)),
                ("stored_objections", models.JSONField()),
                ("held_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("escalated_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("close_reason", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="MadeFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("fingerprint", models.CharField(db_index=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="ReleaseDecision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("approved", models.BooleanField()),
                ("reason", models.TextField(blank=True)),
                ("decided_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="TreeNode",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha256", models.CharField(max_length=64)),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="WorkspaceUpdate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("undone", models.JSONField(default=list)),
                ("refused", models.JSONField(default=list)),
                ("key", models.CharField(blank=True, max_length=64)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.RemoveConstraint(
            model_name="request",
            name="one_live_request",
        ),
        migrations.AddField(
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
        migrations.AddField(
            model_name="session",
            name="has_work_dir",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="writable",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="entry_count",
            field=models.PositiveIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="is_kept",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="session_id",
            field=models.UUIDField(null=True),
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
        migrations.AddConstraint(
            model_name="request",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("status__in", ("pending", "approved", "queued", "running", "awaiting_release"))
                ),
                fields=("session",),
                name="one_live_request",
            ),
        ),
        migrations.AddField(
            model_name="heldresult",
            name="request",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="held_result",
                to="approvals.request",
            ),
        ),
        migrations.AddField(
            model_name="madefile",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.request",
            ),
        ),
        migrations.AddField(
            model_name="releasedecision",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="release_decisions",
                to="approvals.request",
            ),
        ),
        migrations.AddField(
            model_name="releasedecision",
            name="reviewer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="treenode",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="nodes",
                to="approvals.session",
            ),
        ),
        migrations.AddField(
            model_name="workspaceupdate",
            name="by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="workspaceupdate",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="updates",
                to="approvals.session",
            ),
        ),
        migrations.AddField(
            model_name="workspaceupdate",
            name="workspace",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.snapshot",
            ),
        ),
        migrations.AddConstraint(
            model_name="releasedecision",
            constraint=models.UniqueConstraint(
                fields=("request", "reviewer", "approved"), name="one_say_on_a_result"
            ),
        ),
        migrations.AddConstraint(
            model_name="treenode",
            constraint=models.UniqueConstraint(fields=("session", "sha256"), name="one_node"),
        ),
    ]
