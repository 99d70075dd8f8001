"""Whose each file is: the user's, or the session's own."""

import hashlib
from dataclasses import replace

from approvals.models import Execution, MadeFile, Session
from approvals.models.snapshots import HASHES_A_QUERY
from mayrun._files.names import is_covered
from sandbox.manifest import Entry, Kind, Manifest, Owner


def of_upload(session: Session, upload: Manifest) -> Manifest:
    """An upload is the user's, unless it is writable or this token's own runs made it."""
    prints = [_fingerprint(session, entry) for entry in upload.files]
    made: set[str] = set()
    for start in range(0, len(prints), HASHES_A_QUERY):
        rows = MadeFile.objects.filter(fingerprint__in=prints[start : start + HASHES_A_QUERY])
        made.update(rows.values_list("fingerprint", flat=True))

    def owner(entry: Entry) -> Owner:
        if entry.kind is Kind.FOLDER or _fingerprint(session, entry) in made:
            return Owner.SESSION
        is_writable = any(is_covered(entry.path, glob) for glob in session.writable)
        return Owner.WRITABLE if is_writable else Owner.USER

    return Manifest(tuple(replace(entry, owner=owner(entry)) for entry in upload.entries))


def after_run(before: Manifest, after: Manifest) -> Manifest:
    """A user's file stays theirs if it is changed, moved or converted. Else it keeps its time."""
    if after == before:
        return before
    theirs = {entry.path: entry for entry in before.files if entry.owner is not Owner.SESSION}
    now = {entry.path: entry.sha256 for entry in after.files}
    moved = {
        was.sha256: was.owner
        for was in theirs.values()
        if was.size and now.get(was.path) != was.sha256
    }

    # After `gunzip`, say, what the run wrote is all that is left of the file.
    kept = set(now.values())
    is_any_lost = any(
        was.owner is Owner.USER and was.path not in now and was.sha256 not in kept
        for was in theirs.values()
    )
    old = {entry.path: entry.sha256 for entry in before.files}

    def owned(entry: Entry) -> Entry:
        was = theirs.get(entry.path) if entry.kind is Kind.FILE else None
        if was and was.content == entry.content:
            return was
        is_heir = is_any_lost and entry.kind is Kind.FILE and old.get(entry.path) != entry.sha256
        otherwise = Owner.USER if is_heir else Owner.SESSION
        return replace(entry, owner=was.owner if was else moved.get(entry.sha256, otherwise))

    return Manifest(tuple(map(owned, after.entries)))


def made_by(execution: Execution, session: Session) -> list[str]:
    """A fingerprint of each file that is the run's own work, which a copy of an upload is not."""
    own = [entry for entry in execution.written if entry.owner is Owner.SESSION]
    before = session.manifest_at(execution.verdict.workspace).files if own else ()
    uploads = {entry.sha256 for entry in before if entry.size and entry.owner is not Owner.SESSION}
    return [_fingerprint(session, entry) for entry in own if entry.sha256 not in uploads]


def _fingerprint(session: Session, entry: Entry) -> str:
    return hashlib.sha256(f"{session.token_id}:{entry.sha256}:{entry.path}".encode()).hexdigest()
