"""Background tasks: carried out in a test's own process, or held up in a real console's."""

import uuid
import zlib
from contextlib import contextmanager

import psycopg
from filelock import FileLock

from approvals.actions import tasks
from approvals.audit.checks import unreported
from approvals.db.locks import POSTGRESQL_CLASS
from approvals.workers.tasks import carry_out


def start(task):
    return tasks.start_next(task.kind, uuid.uuid4())


def work(task, progress=unreported):
    """Does what a web process would, and returns the task as it then is."""
    started = start(task)
    assert started.id == task.id
    carry_out(started, progress)
    tasks.release(started)
    started.refresh_from_db()
    return started


@contextmanager
def holding(console, name):
    """One of the console's locks. A pack waits for "signing", and a verify for "stored-files"."""
    if not console.database_url:
        with FileLock(console.data / f"{name}.lock"):
            yield
        return
    with psycopg.connect(console.database_url, autocommit=True) as database:
        key = [POSTGRESQL_CLASS, zlib.crc32(name.encode()) >> 1]
        database.execute("SELECT pg_advisory_lock(%s, %s)", key)
        yield
