from django.db import migrations, models

INDEXES = [
    models.Index(fields=["session", "status"], name="statuses_of_a_session"),
    models.Index(fields=["session", "submitted_at"], name="requests_of_a_session"),
    models.Index(fields=["session", "collected_at", "submitted_at"], name="uncollected"),
]


class Migration(migrations.Migration):
    dependencies = [("approvals", "0021_search_files")]

    operations = [migrations.AddIndex(model_name="request", index=index) for index in INDEXES]
