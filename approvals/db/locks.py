"""Locks that hold across a console's processes, and end with the process that holds them."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db import Error, connection
from filelock import FileLock, Timeout

# Held while a snapshot of the rows is read, so that no file goes while the snapshot names it.
STORED_FILES = "stored-files"
# Held while files that belong to no team are saved or swept.
SHARED_FILES = "shared-files"
# Keeps these apart from another program's advisory locks.
POSTGRESQL_CLASS = 0x4D415952


@contextmanager
def exclusive(name: str, *, wait: bool = True) -> Iterator[bool]:
    """Gives False if another holds it and `wait` is off."""
    take = _advisory_lock if connection.vendor == "postgresql" else _file_lock
    with take(name, wait) as is_held:
        yield is_held


@contextmanager
def _file_lock(name: str, wait: bool) -> Iterator[bool]:
    lock = FileLock(Path(settings.MEDIA_ROOT).parent / f"{name}.lock")
    with suppress(Timeout):
        lock.acquire(blocking=wait)
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def _advisory_lock(name: str, wait: bool) -> Iterator[bool]:
    key = [POSTGRESQL_CLASS, zlib.crc32(name.encode()) >> 1]
    function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, %s)", key)
        is_held = wait or cursor.fetchone()[0]
    try:
        yield is_held
    finally:
        if is_held:
            # A connection that was lost has let go already.
            with suppress(Error), connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s, %s)", key)
