import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def erase_keys(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """A key is now content, which `audit verify` expects to be gone from what was erased."""
    requests, sessions, erasures = (
        apps.get_model("approvals", name).objects.using(editor.connection.alias)
        for name in ("Request", "Session", "Erasure")
    )
    requests.filter(erasure__isnull=False).update(key=None)
    sessions.filter(id__in=erasures.filter(request=None).values("session")).update(key=None)


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0015_file_previews"),
    ]

    operations = [
        migrations.CreateModel(
            name="JoinedKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(db_index=True, max_length=200)),
            ],
        ),
        migrations.AddField(
            model_name="destination",
            name="agent",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="request",
            name="announced",
            field=models.CharField(blank=True, db_default="", default="", max_length=16),
        ),
        migrations.AddField(
            model_name="request",
            name="collected_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="request",
            name="is_durable",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="session",
            name="is_keyed",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="kind",
            field=models.CharField(
                choices=[
                    ("request.waiting", "Waiting"),
                    ("request.escalated", "Escalated"),
                    ("request.handed_over", "Handed Over"),
                    ("request.ready", "Ready"),
                    ("test", "Test"),
                ],
                max_length=32,
            ),
        ),
        migrations.AlterField(
            model_name="request",
            name="key",
            field=models.CharField(max_length=200, null=True),
        ),
        migrations.AlterField(
            model_name="session",
            name="key",
            field=models.CharField(max_length=200, null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="exclude",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(
                condition=models.Q(
                    ("collected_at", None),
                    ("is_durable", True),
                    models.Q(("announced", models.F("status")), _negated=True),
                ),
                fields=["status"],
                name="to_announce",
            ),
        ),
        migrations.AddField(
            model_name="joinedkey",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="joined_keys",
                to="approvals.request",
            ),
        ),
        migrations.RunPython(erase_keys, migrations.RunPython.noop),
    ]
