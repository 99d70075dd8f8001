from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0009_authenticators")]

    operations = [
        migrations.RenameModel("ProfileGrant", "AllowedProfile"),
        migrations.AlterField(
            "allowedprofile",
            "team",
            models.ForeignKey("approvals.team", models.PROTECT, related_name="allowed_profiles"),
        ),
    ]
