"""Whose each file is: the user's, or the session's own."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from approvals.db.bulk import batched
from approvals.models import Execution, MadeFile, Session, Snapshot
from approvals.models.executions import written_by
from approvals.policy.findings import Workspace
from approvals.queries import datasets
from mayrun._files.names import is_covered
from sandbox.manifest import Entry, Kind, Manifest, Owner


def of_upload(session: Session, upload: Manifest) -> Manifest:
    """An upload is the user's, unless it is writable or this token's own runs made it."""
    made = _on_record(_fingerprint(session, entry) for entry in upload.files)

    def owner(entry: Entry) -> Owner:
        if entry.kind is Kind.FOLDER or _fingerprint(session, entry) in made:
            return Owner.SESSION
        is_writable = any(is_covered(entry.path, glob) for glob in session.writable)
        return Owner.WRITABLE if is_writable else Owner.USER

    return Manifest(tuple(replace(entry, owner=owner(entry)) for entry in upload.entries))


def after_run(before: Manifest, after: Manifest) -> Manifest:
    """A user's file stays theirs if it is changed, moved or converted. Else it keeps its time."""
    pairs = after.differences(before)
    old = {was.path: was for was, _ in pairs if was and was.kind is Kind.FILE}
    now = {entry.path: entry for _, entry in pairs if entry and entry.kind is Kind.FILE}
    left = [
        was
        for path, was in old.items()
        if was.owner is Owner.USER and was.size
        if path not in now or now[path].sha256 != was.sha256
    ]
    moved = {was.sha256 for was in left}
    copies = after.with_contents(moved)
    kept = {entry.sha256 for entry in copies}
    # After `gunzip`, say, what the run wrote is all that is left of the file.
    is_any_lost = any(was.path not in now and was.sha256 not in kept for was in left)

    def owned(entry: Entry) -> Entry:
        was = old.get(entry.path)
        is_same = was is not None and was.content == entry.content
        owner = was.owner if was else Owner.SESSION
        if was and is_same and owner is not Owner.SESSION:
            entry = was
        is_heir = is_any_lost and not is_same and owner is Owner.SESSION
        return replace(entry, owner=Owner.USER if is_heir or entry.sha256 in moved else owner)

    settled = [owned(entry) for entry in now.values()]
    settled += (replace(entry, owner=Owner.USER) for entry in copies if entry.path not in now)
    return after.with_changes(entry for entry in settled if entry != after.get(entry.path))


def made_by(
    execution: Execution, session: Session, is_a_copy: Callable[[Entry], bool] = lambda _: False
) -> list[str]:
    """A fingerprint of each file that is the run's own work, which a copy of an upload is not.

    `is_a_copy` rules out more. Verify goes without, since a dataset may have been removed.
    """
    own = [entry for entry in written_by(execution.kept_changes) if entry.owner is Owner.SESSION]
    before = session.manifest_at(execution.verdict.workspace) if own else Manifest()
    same = before.with_contents(entry.sha256 for entry in own if entry.size)
    uploads = {entry.sha256 for entry in same if entry.owner is not Owner.SESSION}
    uploads |= {entry.sha256 for entry in own if is_a_copy(entry)}
    made = [_fingerprint(session, entry) for entry in own if entry.sha256 not in uploads]
    sent = own if execution.request.is_file_operation else ()
    return [*made, *(_at_any_path(session, entry) for entry in sent)]


def workspace_at(session: Session, snapshot: Snapshot) -> Workspace:
    """As the policy reads it, knowing which files no code made."""
    workspace = session.workspace_at(snapshot)
    sent = partial(_sent, session, workspace.manifest)
    return replace(workspace, sent=sent, datasets=datasets.modules_in(session))


def _sent(session: Session, manifest: Manifest) -> list[str]:
    own = [entry for entry in manifest.files if entry.owner is Owner.SESSION]
    sent = _on_record(_at_any_path(session, entry) for entry in own)
    is_a_copy = datasets.copies_in(session)
    return [each.path for each in own if _at_any_path(session, each) in sent or is_a_copy(each)]


def _on_record(fingerprints: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for some in batched(fingerprints):
        rows = MadeFile.objects.filter(fingerprint__in=some)
        found.update(rows.values_list("fingerprint", flat=True))
    return found


def _at_any_path(session: Session, entry: Entry) -> str:
    """Only a file operation leaves this fingerprint, so it follows the bytes through a move."""
    return _fingerprint(session, replace(entry, path=""))


def _fingerprint(session: Session, entry: Entry) -> str:
    return hashlib.sha256(f"{session.token_id}:{entry.sha256}:{entry.path}".encode()).hexdigest()
