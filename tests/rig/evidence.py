"""What an auditor takes away, and what someone who holds the database can do to it."""

import json
from contextlib import contextmanager

import rfc8785
from django.db import connection, transaction

from approvals.actions import disclosures
from approvals.audit.keys import Signer
from approvals.models import Content, Event
from approvals.queries.access import System
from mayrun_verify import tree
from mayrun_verify.runs import verified


def receipt_of(session, request=None):
    return b"".join(disclosures.issue_receipt(session, request, System.OPERATOR))


def checked(receipt):
    text = receipt if isinstance(receipt, bytes) else json.dumps(receipt).encode()
    return verified(text, [Signer.load().public_key])


@contextmanager
def unguarded():
    """The triggers are gone, and all that is done inside is undone afterwards."""
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # For this transaction, no trigger fires.
            cursor.execute("SET LOCAL session_replication_role = replica")
        else:
            triggers = cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
            for (name,) in triggers.fetchall():
                cursor.execute(f"DROP TRIGGER {name}")
        yield cursor
        transaction.set_rollback(True)


def history():
    return [(event, list(event.contents.all())) for event in Event.objects.all()]


def rewrite(events, *, carefully):
    """Store another history. A careful forger renumbers it and computes every hash again."""
    for model in (Content, Event):
        model.objects.all()._raw_delete("default")
    growing, rows, contents = tree.GrowingTree(), [], []
    for number, (event, values) in enumerate(events, 1):
        body = rfc8785.dumps(event.fields | {"number": number} if carefully else event.fields)
        columns = {
            name: getattr(event, name)
            for name in ("kind", "at", "team_id", "session_id", "request_id")
        }
        hashes = growing.append(body) if carefully else event.hashes
        rows.append(Event(number=number, body=body, hashes=hashes, **columns))
        contents += [
            Content(event_id=number, name=v.name, salt=v.salt, value=v.value) for v in values
        ]
    Event.objects.bulk_create(rows)
    Content.objects.bulk_create(contents)


def everything_stored(settings):
    """Every cell of every table, and every file."""
    with connection.cursor() as cursor:
        cells = []
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            cells += [cell for row in cursor.fetchall() for cell in row]
    files = [(path.name, path.read_bytes()) for path in settings.MEDIA_ROOT.glob("*/*/*")]
    return repr([cells, files])
