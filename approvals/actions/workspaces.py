"""Changes a workspace between runs: the step that uploads share, and undo."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from approvals import limits
from approvals.actions import sessions, usage
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.errors import Conflict, TooLarge
from approvals.files import trees
from approvals.models import Execution, Request, Session, Snapshot, User, WorkspaceUpdate
from approvals.models.executions import written_by
from approvals.models.status import LIVE
from approvals.queries.access import Permission, ensure
from approvals.queries.history import standing_runs
from sandbox.manifest import Entry, InvalidManifest, Manifest, Owner


def ensure_may_change(session: Session) -> None:
    """The files cannot change under a reviewer, or under a run."""
    sessions.ensure_open(session)
    if session.requests.filter(status__in=LIVE).exists():
        raise Conflict("A request of this session is under way. Try again when it has ended.")
    if session.updates.count() >= limits.WORKSPACE_UPDATES:
        raise TooLarge(
            f"This session has had {limits.WORKSPACE_UPDATES:,} uploads and undos, the limit. "
            "Open a new one."
        )


def move_on(
    session: Session,
    tree: trees.Tree,
    undone: Sequence[Execution] = (),
    by: User | None = None,
    key: str = "",
    refused: Sequence[str] = (),
) -> WorkspaceUpdate:
    """Call it inside `writing()`, with the session as it was when the tree was made."""
    now = Session.objects.get(id=session.id)
    ensure_may_change(now)
    if now.workspace_id != session.workspace_id:
        raise Conflict("The workspace has just changed. Try again.")
    session.workspace = Snapshot.of(tree, session.id, is_kept=True)
    session.save(update_fields=["workspace"])
    usage.charge_rows(session, tree.stored_bytes)
    ids = [str(run.request_id) for run in undone]
    update = session.updates.create(
        workspace=session.workspace, undone=ids, refused=list(refused), by=by, key=key
    )
    record(entries.workspace_updated(session, update))
    return update


def undo_last(session: Session, key: str) -> tuple[Manifest, Snapshot]:
    """For the agent. Gives the workspace before and after. A repeat changes nothing."""
    before = session.workspace.manifest
    if session.updates.filter(key=key).exists():
        return before, session.workspace
    ensure_may_change(session)
    last = next((run for run in standing_runs(session) if run.kept_changes), None)
    if last is None:
        raise Conflict("There is nothing to undo: no run's changes are left in the workspace.")
    _undo(session, [last], None, key)
    return before, session.workspace


def undo_since(request: Request, reviewer: User) -> None:
    """Takes back the request's run, and every later one."""
    ensure(reviewer, Permission.REVIEW, request.team_id)
    session = Session.objects.get(id=request.session_id)
    ensure_may_change(session)
    runs = list(standing_runs(session).filter(request__submitted_at__gte=request.submitted_at))
    if request.id not in [run.request_id for run in runs]:
        raise Conflict("That run has no changes left in the workspace.")
    _undo(session, runs, reviewer, "")


def _undo(session: Session, runs: Sequence[Execution], by: User | None, key: str) -> None:
    """Takes the latest run first. What the user has sent since a run stays as they sent it."""
    now, edits = session.manifest_at(session.workspace), dict[str, Entry | None]()
    for run in runs:
        assert run.kept_workspace
        before, removed = session.manifest_at(run.verdict.workspace), []
        for was, left in session.manifest_at(run.kept_workspace).differences(before):
            path = cast(Entry, was or left).path
            found = edits[path] if path in edits else now.get(path)
            if (left and left.content) == (found and found.content):
                removed += [found] if found else []
                edits[path] = was
        _ensure_nothing_is_lost(run, before, removed, now, edits)
    try:
        tree = session.workspace.tree_for(now.with_entries(edits))
    except InvalidManifest as error:
        raise Conflict(f"A later upload is in the way of the undo. {error}") from None
    restored = written_by(tree.manifest.changes_since(session.workspace.manifest))
    with writing():
        move_on(session, tree, runs, by, key)
        # The user's folder needs them back, even if they are confidential uploads.
        sessions.hold_files(session, {entry.sha256: entry.size for entry in restored})


def _ensure_nothing_is_lost(
    run: Execution,
    before: Manifest,
    removed: Iterable[Entry],
    now: Manifest,
    edits: Mapping[str, Entry | None],
) -> None:
    """A run may have moved or unpacked a file from a path that the user has since used again."""
    touched = (before.get(change.entry.path) for change in run.kept_changes if change.before)
    theirs = {e.sha256: e.path for e in touched if e and e.size and e.owner is not Owner.SESSION}
    kept = {entry.sha256 for entry in now.with_contents(theirs) if entry.path not in edits}
    kept.update(entry.sha256 for entry in edits.values() if entry)
    lost = {sha256: path for sha256, path in theirs.items() if sha256 not in kept}
    for entry in removed if lost else ():
        if entry.sha256 in lost or (entry.owner is Owner.USER and not before.get(entry.path)):
            source = lost.get(entry.sha256, min(lost.values()))
            raise Conflict(
                f"Nothing was undone. {entry.path!r} may be the only copy of what {source!r} held "
                "before the run, and that path has changed since. Rename or delete the copy first."
            )
