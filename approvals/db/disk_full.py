"""Whether the disk is full. A failure is noted in memory, since nothing can be stored just then."""

import errno
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db import OperationalError, connection
from django.utils import timezone

# The runner writes its lease every five seconds, so an outage that goes on is noted again by then.
LASTS = timedelta(seconds=6)
POSTGRESQL_DISK_FULL = "53100"
# More than an ordinary request's commits add.
_ROOM_BYTES = 512 * 1024


@dataclass(frozen=True)
class Outage:
    error: Exception
    at: datetime


_last: Outage | None = None


@contextmanager
def noted() -> Iterator[None]:
    global _last
    try:
        yield
    except (OperationalError, OSError) as error:
        if _is_the_disk(error):
            _last = Outage(type(error)(*error.args), timezone.now())
        raise


def since(moment: datetime) -> Exception | None:
    return _last.error if _last and _last.at >= moment else None


def current() -> Exception | None:
    return since(timezone.now() - LASTS)


def disk_has_room() -> bool:
    """By writing, since a quota or a read-only mount does not show in the free space."""
    files = Path(settings.MEDIA_ROOT)
    try:
        files.mkdir(parents=True, exist_ok=True)
        for folder in (files, files.parent) if connection.vendor == "sqlite" else (files,):
            with tempfile.TemporaryFile(dir=folder) as trial:
                trial.write(bytes(_ROOM_BYTES))
    except OSError:
        return False
    return True


def _is_the_disk(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
    if getattr(error.__cause__, "sqlstate", None) == POSTGRESQL_DISK_FULL:
        return True
    code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)
