"""What every action shares: one transaction, one writer at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from approvals import hints, outage
from approvals.audit.log import Entry, record
from approvals.models import Request

# SQLite makes a second writer poll. Queueing here is quicker, and fair.
_writer = threading.RLock()


@contextmanager
def writing() -> Iterator[None]:
    with _writer, outage.noted(), transaction.atomic():
        yield


def publish(request: Request, entry: Entry) -> None:
    """Record what just happened to a request, and wake whoever watches it."""
    record(entry, request.status)
    wake(request)


def wake(request: Request) -> None:
    hints.send_on_commit(hints.request_group(request.id), hints.queue_group(request.team_id))
