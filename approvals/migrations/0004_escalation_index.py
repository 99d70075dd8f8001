from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0003_search_text"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="request",
            index=models.Index(
                fields=["status", "escalates_at"], name="approvals_r_status_84b8a2_idx"
            ),
        ),
    ]
