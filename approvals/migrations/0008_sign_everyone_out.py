"""Other users of the machine could read the database, and so every browser's session key."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def sign_everyone_out(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("sessions", "Session").objects.using(editor.connection.alias).all().delete()


class Migration(migrations.Migration):
    dependencies = [("approvals", "0007_releases"), ("sessions", "0001_initial")]

    operations = [migrations.RunPython(sign_everyone_out, migrations.RunPython.noop)]
