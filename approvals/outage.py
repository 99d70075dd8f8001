"""Remembers that the disk was full. It is in memory, since nothing can be stored just then."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import OperationalError
from django.utils import timezone

# The runner writes its lease every five seconds, so an outage that goes on is noted again by then.
LASTS = timedelta(seconds=6)
POSTGRESQL_DISK_FULL = "53100"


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


def _is_the_disk(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
    if getattr(error.__cause__, "sqlstate", None) == POSTGRESQL_DISK_FULL:
        return True
    code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)
