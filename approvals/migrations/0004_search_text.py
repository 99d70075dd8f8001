from django.db import migrations

CREATE = """
CREATE VIRTUAL TABLE approvals_searchtext USING fts5(
    title, code, output, reasons, context, files, digests, tokenize = 'trigram', columnsize = 0
)
"""


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_evidence")]

    operations = [migrations.RunSQL([CREATE])]
