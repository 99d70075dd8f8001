"""A whole console as one file, and back. Restoring is also how one moves to PostgreSQL."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import connection

from approvals.actions import endings, indexing, processes
from approvals.actions.scrubbing import BACKUP_SCRATCH
from approvals.actions.writing import writing
from approvals.audit import keys
from approvals.audit.log import Entry, record
from approvals.audit.proofs import record_size
from approvals.backups import archive, rows
from approvals.db import locks
from approvals.errors import Conflict, Invalid
from approvals.models import Delivery, EventKind, Session
from approvals.queries.access import System

RESTORED = "The console was restored from a backup, which may not hold the session's last runs."


@dataclass(frozen=True)
class BackedUp:
    events: int
    missing_files: int


def back_up(target: IO[bytes]) -> BackedUp:
    """Agents and reviewers carry on meanwhile."""
    if connection.vendor != "sqlite":
        raise Invalid("This console's database is PostgreSQL. Back it up with pg_dump.")
    with locks.exclusive(locks.STORED_FILES), _scratch() as scratch:
        with writing():
            events = record(Entry(kind=EventKind.BACKUP_MADE, by=System.OPERATOR)).number
        snapshot = scratch / "snapshot"
        # So that the key and the last thing that it signed agree with the rows.
        with locks.exclusive("signing"), connection.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(snapshot)])
            held = {name: path.read_text() for name, path in _key_files().items() if path.exists()}
        with rows.opened(snapshot):
            rows.leave_out_the_short_lived()
            return BackedUp(events, archive.write(target, snapshot, held, rows.files_held()))


def restore(source: IO[bytes]) -> int:
    """Returns how many open sessions it ended. If it fails, the console is still empty."""
    _ensure_empty()
    with _scratch() as scratch:
        unpacked = archive.unpack(source, scratch)
        _ensure_no_other_signing_key(unpacked.keys)
        with rows.opened(unpacked.database):
            rows.bring_up_to_date()
            with writing():
                _ensure_empty()
                rows.copy_all()
                ended = _break_with_the_past()
                for name, path in _key_files().items():
                    if name in unpacked.keys:
                        keys.replace_file(path, unpacked.keys[name])
    indexing.rebuild()
    return ended


def _break_with_the_past() -> int:
    """An approval that the backup has as unused may have run since."""
    record(Entry(kind=EventKind.BACKUP_RESTORED, by=System.OPERATOR))
    processes.clear_away_the_dead()
    sessions = list(Session.objects.filter(ended_at=None))
    for session in sessions:
        endings.end_session(session, System.CONSOLE, RESTORED)
    Delivery.objects.all().delete()
    return len(sessions)


def _ensure_empty() -> None:
    if record_size():
        raise Conflict(
            "This console has a record already, and nothing was changed. Restore into a new "
            "MAYRUN_DATA, or an empty database, before any other command uses it."
        )


def _ensure_no_other_signing_key(restored: Mapping[str, str]) -> None:
    for name in ("signing-key", "signing-key.checkpoint"):
        path = _key_files()[name]
        if path.exists() and path.read_text() != restored.get(name):
            raise Conflict(f"{path} is not the backup's, and is kept. Move it away first.")


def _key_files() -> dict[str, Path]:
    return {
        "secret-key": Path(settings.MAYRUN_SECRET_KEY_FILE),
        "signing-key": Path(settings.MAYRUN_SIGNING_KEY),
        "signing-key.checkpoint": keys.last_signed_file(),
    }


@contextmanager
def _scratch() -> Iterator[Path]:
    """Beside the data, since it holds the same secrets and /tmp may be small."""
    with tempfile.TemporaryDirectory(dir=settings.MAYRUN_DATA, prefix=BACKUP_SCRATCH) as folder:
        yield Path(folder)
