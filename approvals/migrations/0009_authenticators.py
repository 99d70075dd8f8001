"""Takes over the second steps that django-allauth stored, and drops its tables.

The secrets stay encrypted: a runner or a restore, with another key, may be what migrates.
allauth's rows in django_migrations stay. Without them an older release would make its tables again,
empty, and let everyone in by password alone.
"""

import json

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def take_over(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    database = editor.connection
    stored = {}
    if "mfa_authenticator" in database.introspection.table_names():
        with database.cursor() as cursor:
            cursor.execute("SELECT user_id, type, CAST(data AS text) FROM mfa_authenticator")
            stored = {(user, kind): json.loads(data) for user, kind, data in cursor}
    for user in {user for user, _ in stored}:
        # A missing half stops the upgrade. Left out, that user would need only their password.
        app, codes = stored[user, "totp"], stored[user, "recovery_codes"]
        apps.get_model("approvals", "Authenticator").objects.using(database.alias).create(
            user_id=user,
            secret=app["secret"],
            recovery_seed=codes["seed"],
            recovery_used=codes["used_mask"],
        )
    for table in ("mfa_authenticator", "account_emailconfirmation", "account_emailaddress"):
        editor.execute(f"DROP TABLE IF EXISTS {table}")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0008_sign_everyone_out")]

    operations = [
        migrations.CreateModel(
            name="Authenticator",
            fields=[
                (
                    "id",
                    models.BigAutoField("ID", auto_created=True, primary_key=True, serialize=False),
                ),
                ("user", models.ForeignKey("approvals.user", models.PROTECT)),
                ("secret", models.TextField()),
                ("recovery_seed", models.TextField()),
                ("recovery_used", models.PositiveIntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=["user"], name="one_authenticator_a_user")
                ]
            },
        ),
        migrations.RunPython(take_over),
    ]
