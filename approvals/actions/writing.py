"""What every action shares: one transaction, one writer at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from approvals.audit.log import Entry, record
from approvals.db import disk_full, locks, wakeups
from approvals.models import Request, Status

# SQLite makes a second writer poll. Queueing here is quicker, and fair.
_writer = threading.RLock()
_depth = 0
_turns: dict[int, threading.Lock] = {}
TURN_SECONDS = 2
# Those that the writer has changed. They are woken once, for the state that it leaves them in.
_changed: dict[int, Request] = {}

# The timeouts keep a frozen process from holding up the others for ever.
_TAKE_TURN = """
SELECT set_config('lock_timeout', '20s', true),
       set_config('idle_in_transaction_session_timeout', '15s', true),
       pg_advisory_xact_lock(%s, -1)
"""


@contextmanager
def writing() -> Iterator[None]:
    """One writer across all processes, so event numbers have no gaps and commit in order."""
    global _depth
    with _writer, disk_full.noted(), transaction.atomic():
        if not _depth and connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(_TAKE_TURN, [locks.POSTGRESQL_CLASS])
        _depth += 1
        try:
            yield
            if _depth == 1 and _changed:
                wakeups.send_on_commit(*(g for each in _changed.values() for g in _groups(each)))
        finally:
            _depth -= 1
            if not _depth:
                _changed.clear()


@contextmanager
def in_turn(token_id: int) -> Iterator[None]:
    """One of a token's runs at a time queues for `writing()`, so others wait behind only one."""
    lock = _turns.setdefault(token_id, threading.Lock())
    # One large result must not hold up the rest.
    is_held = lock.acquire(timeout=TURN_SECONDS)
    try:
        yield
    finally:
        if is_held:
            lock.release()


def publish(request: Request, entry: Entry) -> None:
    """Record what just happened to a request, and wake whoever watches it."""
    record(entry, request.status)
    wake(request)


def wake(request: Request) -> None:
    """Call it inside `writing()`."""
    _changed[id(request)] = request


def _groups(request: Request) -> list[str]:
    pace = "" if request.needs_a_person else wakeups.DELAYED
    groups = [wakeups.request_group(request.id), pace + wakeups.queue_group(request.team_id)]
    if request.status == Status.QUEUED:
        groups.append(wakeups.RUNS)
    elif not request.is_open:
        groups.append(wakeups.ending_group(request.id))
        if Request.count_held(request.session_id):
            groups.append(wakeups.TURNS)
    return groups
