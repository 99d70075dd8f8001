import django.db.models.deletion
from django.core.files.storage import default_storage
from django.db import migrations, models
from django.db.migrations.state import StateApps


def total_what_tokens_hold(apps: StateApps, schema_editor: object) -> None:
    tokens, requests, references, charged = (
        apps.get_model("approvals", name)
        for name in ("Token", "Request", "FileReference", "ChargedFile")
    )
    for token in tokens.objects.all():
        held = references.objects.filter(session__token=token).values_list("sha256", flat=True)
        names = {sha256: f"{token.team_id}/{sha256[:2]}/{sha256}" for sha256 in held.distinct()}
        charges = charged.objects.bulk_create(
            charged(token=token, sha256=sha256, size=default_storage.size(name))
            for sha256, name in names.items()
            if default_storage.exists(name)
        )
        waiting = requests.objects.filter(session__token=token, status__in=["held", "pending"])
        token.open_requests = waiting.count()
        token.stored_bytes = sum(charge.size for charge in charges)
        token.save(update_fields=["open_requests", "stored_bytes"])


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0005_processes"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChargedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha256", models.CharField(max_length=64)),
                ("size", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="token",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="last_used_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="open_requests",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="token",
            name="own_limits",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="token",
            name="stored_bytes",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddIndex(
            model_name="token",
            index=models.Index(
                condition=models.Q(("revoked_at", None)), fields=["expires_at"], name="expiring"
            ),
        ),
        migrations.AddField(
            model_name="chargedfile",
            name="token",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="charged_files",
                to="approvals.token",
            ),
        ),
        migrations.AddConstraint(
            model_name="chargedfile",
            constraint=models.UniqueConstraint(fields=("token", "sha256"), name="one_charge"),
        ),
        migrations.RunPython(total_what_tokens_hold, migrations.RunPython.noop),
    ]
