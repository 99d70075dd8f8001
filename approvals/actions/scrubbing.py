"""What follows an erasure's commit: the bytes leave the disk."""

import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from approvals.actions import indexing, tasks
from approvals.actions.writing import writing
from approvals.db import locks
from approvals.errors import Conflict
from approvals.files.store import ArrivingFiles, TeamFiles, hashes_in, notes_of_arrivals
from approvals.models import Erasure, ReleasedFile, Team
from approvals.queries.erasable import is_needed
from approvals.search import text_index
from sandbox.jobs import Outcome

# A file is saved a moment before the row that holds it commits.
SAVE_GRACE = timedelta(minutes=5)
LEFTOVER_AGE = timedelta(hours=1)
BACKUP_SCRATCH = ".unfinished-backup-"


@writing()
def release(team_id: int, hashes: Iterable[str]) -> list[ReleasedFile]:
    """For files that were stored for a result that never went on the record."""
    return ReleasedFile.objects.bulk_create(
        ReleasedFile(team_id=team_id, sha256=sha256) for sha256 in set(hashes) if sha256
    )


def settle(files: ArrivingFiles, unrecorded: Collection[str] = ()) -> None:
    """Call it once rows hold all of the files but these."""
    if unrecorded:
        release(files.team_id, unrecorded)
    files.drop_note()


def release_result(team_id: int, outcome: Outcome, output_sha256: str) -> None:
    files = outcome.manifest.files if outcome.manifest else ()
    release(team_id, [output_sha256, *(entry.sha256 for entry in files)])


def delete_released_files() -> None:
    due = ReleasedFile.objects.exclude(waits_until__gt=timezone.now())
    try:
        # Neither a backup nor a verification reads packs, so these wait for no lock.
        tasks.delete_unwanted_files()
        if due.exists():
            with locks.exclusive(locks.STORED_FILES, wait=False) as may_delete:
                if may_delete:
                    _delete(list(due))
    except OSError as error:
        raise Conflict(
            f"Erased files are still stored. {error.strerror}. "
            "A running server tries again until they are gone."
        ) from error


def _delete(due: list[ReleasedFile]) -> None:
    # Whatever is noted after this is also saved after it, which the store will see.
    arriving = _arriving()
    while due:
        released = due.pop()
        if (released.team_id, released.sha256) in arriving:
            continue
        files = TeamFiles(released.team_id)
        # A bucket that hangs does so here, and not under the write lock.
        files.saved_at(released.sha256)
        if released.last_used_at is None and not is_needed(released.team_id, released.sha256):
            # No row names its chunks, so they are released before their list goes.
            hashes = files.chunk_hashes(released.sha256)
            due += release(released.team_id, hashes) if hashes else []
        _delete_if_unheld(released)


def _arriving() -> set[tuple[int, str]]:
    """What saves that are under way have stored, or found stored, and no row holds yet."""
    lately, arriving = (timezone.now() - SAVE_GRACE).timestamp(), set()
    for team_id, note in notes_of_arrivals():
        with suppress(FileNotFoundError):
            if note.stat().st_mtime > lately:
                arriving |= {(team_id, sha256) for sha256 in hashes_in(note)}
    return arriving


def delete_leftovers() -> None:
    """A process that was killed may have left a copy of something that is erased later."""
    long_ago = (timezone.now() - LEFTOVER_AGE).timestamp()
    for scratch in Path(settings.MAYRUN_DATA).glob(f"{BACKUP_SCRATCH}*"):
        with locks.exclusive(locks.STORED_FILES, wait=False) as is_held:
            if is_held:
                shutil.rmtree(scratch, ignore_errors=True)
    # Exactly as `tempfile` names them, since the folder may hold its owner's files too.
    for partial in Path(settings.MEDIA_ROOT).glob("partial-" + "[a-z0-9_]" * 8):
        with suppress(FileNotFoundError):
            if partial.stat().st_mtime < long_ago:
                partial.unlink()
    for team_id, note in notes_of_arrivals():
        with suppress(FileNotFoundError):
            if note.stat().st_mtime < long_ago and Team.objects.filter(id=team_id).exists():
                release(team_id, hashes_in(note))
                note.unlink()
    tasks.delete_stray_files()


@writing()
def _delete_if_unheld(released: ReleasedFile) -> None:
    if not is_needed(released.team_id, released.sha256):
        lately = timezone.now() - SAVE_GRACE
        moment = max(lately, released.last_used_at or lately)
        files = TeamFiles(released.team_id)
        if saved_at := files.delete_unless_saved_after(released.sha256, moment):
            released.waits_until = saved_at + SAVE_GRACE
            released.save()
            return
    released.delete()


def scrub() -> bool:
    """False if a long read, such as a verify, still needs something. Call it again later."""
    try:
        delete_released_files()
    finally:
        # Even while the store refuses.
        is_scrubbed = _scrub_database()
    return is_scrubbed and not (ReleasedFile.objects.exists() or tasks.with_unwanted_files())


def _scrub_database() -> bool:
    due = Erasure.objects.filter(is_scrubbed=False)
    if not (last := due.order_by("id").last()):
        return True
    indexing.sweep()
    if not (_vacuum() if connection.vendor == "postgresql" else _scrub_sqlite()):
        return False
    with writing():
        due.filter(id__lte=last.id).update(is_scrubbed=True)
    return True


def drop_old_versions(model: type[Model]) -> None:
    """Take what a small table's rows used to hold out of the database's files."""
    if connection.in_atomic_block:
        return
    if connection.vendor == "sqlite":
        # If a reader is in the way, SQLite's own next checkpoints do it.
        _empty_write_ahead_log()
        return
    with connection.cursor() as cursor:
        cursor.execute(f"VACUUM FULL {connection.ops.quote_name(model._meta.db_table)}")


def _vacuum() -> bool:
    """Frees the erased rows' space for reuse. PostgreSQL has no way to overwrite it."""
    with locks.exclusive(locks.STORED_FILES, wait=False) as is_held, connection.cursor() as cursor:
        # Inside a transaction, nothing is dead yet.
        if is_held and not connection.in_atomic_block:
            cursor.execute("VACUUM")
    return is_held


def _scrub_sqlite() -> bool:
    is_first = has_more = True
    while has_more:
        with writing():
            has_more, is_first = text_index.compact_a_little(is_first=is_first), False
    return _empty_write_ahead_log()


def _empty_write_ahead_log() -> bool:
    with connection.cursor() as cursor:
        (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        # While this waits for readers, every writer waits for it.
        cursor.execute("PRAGMA busy_timeout = 200")
        try:
            is_busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience:d}")
    return not is_busy
