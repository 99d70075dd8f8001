"""The second gate: a result is kept, held for a person, or discarded."""

from collections.abc import Collection
from dataclasses import asdict
from datetime import timedelta
from functools import cache, partial

from django.utils import timezone

from approvals import limits
from approvals.actions import answering, endings, notifications
from approvals.actions.sessions import hold_files
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.db.bulk import insert_plain
from approvals.db.writes import update
from approvals.digests import digest_of, result_digest
from approvals.errors import Conflict, Invalid
from approvals.files.trees import Tree
from approvals.models import (
    Delivery,
    Execution,
    HeldResult,
    MadeFile,
    ReleaseDecision,
    Request,
    Session,
    Snapshot,
    Status,
    Token,
    User,
)
from approvals.models.executions import written_by
from approvals.policy.results import ABOUT_OUTPUT, ResultJudgement
from approvals.policy.rules import Verdict
from approvals.queries import answers, datasets, obstacles, owners, strikes
from approvals.queries.access import Permission, ensure
from approvals.queries.drafts import Draft
from approvals.queries.strikes import Strikes
from approvals.text import checked_text, storable

DENIED = "The team's policy does not allow them."
EXPIRED = "No reviewer released them in time. Nobody rejected them."


def final_status(ending: str, *, has_files: bool) -> Status:
    """Whatever the code's exit status, `finished` says that its changes were kept."""
    return Status.DISCARDED if ending == Status.FINISHED and not has_files else Status(ending)


def keep(request: Request, execution: Execution) -> None:
    """Call it inside `writing()`. The workspace moves on, and the agent may read the files."""
    session, kept, changes = request.session, execution.kept_workspace, execution.kept_changes
    if kept and kept.id != session.workspace_id:
        update(Session, {"id": session.id}, workspace_id=kept.id)
    hold_files(session, {entry.sha256: entry.size for entry in written_by(changes)})
    made = owners.made_by(execution, session, datasets.copies_in(session))
    insert_plain(MadeFile, {"request": request.id}, ["fingerprint"], zip(made))
    succeeded = request.status == Status.FINISHED and execution.exit_code == 0
    endings.count(request, failed=not succeeded, ran=True)


def hold(request: Request, execution: Execution, judgement: ResultJudgement, draft: Draft) -> None:
    """Call it inside `writing()`, once the request awaits release and its run is on the record."""
    session, stored = request.session, draft.to_json()
    # `Request.move` takes it off again.
    Token.count_open(session.token_id, +1)
    held = HeldResult.objects.create(
        request=request,
        digest=_digest_of(execution, stored),
        draft=stored,
        holds_output=any(each.concern in ABOUT_OUTPUT for each in judgement.objections),
        answer=judgement.verdict.value,
        stored_objections=[
            asdict(each) | {"concern": each.concern.value, "message": storable(each.message)}
            for each in judgement.objections
        ],
    )
    policy, is_durable = execution.verdict.policy.policy, request.is_durable
    request.deadline = held.held_at + timedelta(seconds=policy.expiry_for(is_durable))
    request.escalates_at = held.held_at + timedelta(seconds=policy.escalation_for(is_durable))
    request.save(update_fields=["deadline", "escalates_at"])
    publish(request, entries.result_held(request, held))
    if judgement.verdict is Verdict.DENY:
        endings.discard(request, DENIED)
    elif execution.ending == Status.STOPPED or execution.stopped_by or session.ended_at:
        # Whoever stopped it wants no more of it, and its agent may have gone.
        endings.discard(request, "The run was stopped before anyone could release them.")
    else:
        notifications.post(request, Delivery.Kind.WAITING)


def release(
    request: Request, reviewer: User, digest: str, note: str = "", struck: Strikes | None = None
) -> None:
    """Where several people release, whatever any of them struck stays behind."""
    _ensure_may_release(request, reviewer, digest)
    # What grows with the workspace, or asks the store, happens before the write lock is taken.
    early, draft = request.execution, answers.held_draft(request)
    changes, struck = early.changes, _checked(request, draft, struck or Strikes())
    tree_without = cache(partial(_tree_without, early, request.held_result.holds_output))
    tree_without(frozenset({*struck.files, *Strikes.of(request.release_decisions.all()).files}))
    datasets.read_lists(request.session)
    with writing():
        _ensure_may_release(request, reviewer, digest)
        execution = request.execution
        execution.changes = changes
        decision = _store(request, reviewer, digest, note, struck, approved=True)
        struck = Strikes.of(request.release_decisions.all())
        # Refuses now what the last of several reviewers could not mend.
        tree = tree_without(frozenset(struck.files))
        is_enough = not obstacles.lacks_releases(request)
        status = final_status(execution.ending, has_files=execution.workspace_id is not None)
        if is_enough and not request.move(Status.AWAITING_RELEASE, to=status):
            raise _too_late(request)
        publish(request, entries.result_decided(request, decision))
        if is_enough:
            kept = _kept_workspace(request, tree)
            answering.give(request, draft, kept, struck.lines, len(struck.files))
            keep(request, execution)


def _ensure_may_release(request: Request, reviewer: User, digest: str) -> None:
    _ensure_may_decide(request, reviewer, digest)
    if obstacle := obstacles.to_release(request, reviewer):
        raise Conflict(obstacle)
    if _digest_of(request.execution, request.held_result.draft) != digest:
        raise Conflict("The stored result is not the one that was held. Discard it.")


def _checked(request: Request, draft: Draft, struck: Strikes) -> Strikes:
    execution, can_strike = request.execution, request.held_result.holds_output
    counts = (len(draft.lines), len(execution.strikable)) if can_strike else (0, 0)
    for chosen, count in zip((struck.lines, struck.files), counts, strict=True):
        if not all(0 <= index < count for index in chosen):
            raise Invalid("That cannot be struck from this result. Read it again.")
    files = strikes.with_all_that_depends(execution, struck.files)
    return Strikes(sorted(set(struck.lines)), sorted(files))


def _tree_without(execution: Execution, can_strike: bool, struck: Collection[int]) -> Tree | None:
    """None if what is kept is the workspace that the run left, or the one that it was given."""
    if not can_strike or len(struck) == len(execution.strikable):
        return None
    return execution.verdict.workspace.tree_for(strikes.manifest_without(execution, struck))


def _kept_workspace(request: Request, tree: Tree | None) -> Snapshot | None:
    execution = request.execution
    if execution.workspace is None or not request.held_result.holds_output:
        Snapshot.objects.filter(id=execution.workspace_id or 0).update(is_kept=True)
        return execution.workspace
    if tree is None:
        return execution.verdict.workspace
    return Snapshot.of(tree, request.session_id, is_kept=True)


@writing()
def discard(request: Request, reviewer: User, digest: str, reason: str = "") -> None:
    """One Discard outweighs any number of releases."""
    _ensure_may_decide(request, reviewer, digest)
    if not request.move(Status.AWAITING_RELEASE, to=Status.DISCARDED):
        raise _too_late(request)
    decision = _store(request, reviewer, digest, reason, Strikes(), approved=False)
    publish(request, entries.result_decided(request, decision))
    endings.after_discard(request)


def _digest_of(execution: Execution, draft: object) -> str:
    manifest = digest_of(execution.workspace.stored) if execution.workspace else None
    drafted = digest_of(draft) if draft else None
    return result_digest(execution.verdict.digest, manifest, execution.output_sha256, drafted)


def _ensure_may_decide(request: Request, reviewer: User, digest: str) -> None:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    request.read_again()
    if request.status != Status.AWAITING_RELEASE:
        raise _too_late(request)
    if request.deadline is None or request.deadline <= timezone.now():
        raise Conflict("This result has expired. Your decision was not recorded.")
    if request.held_result.digest != digest:
        raise Conflict("This is not the result that your page showed. Read it again.")


def _too_late(request: Request) -> Conflict:
    held = getattr(request, "held_result", None)
    if held and not held.closed_at and (last := request.release_decisions.last()):
        cause = f"{last.reviewer.name} already {'released' if last.approved else 'discarded'} this"
    else:
        cause = f"No result awaits release here: {request.get_status_display().lower()}"
    return Conflict(f"{cause}. Your decision was not recorded.")


def _store(
    request: Request, reviewer: User, digest: str, reason: str, struck: Strikes, *, approved: bool
) -> ReleaseDecision:
    reason = checked_text(reason, "reason", limits.REASON_LENGTH)
    return request.release_decisions.create(
        reviewer=reviewer,
        digest=digest,
        approved=approved,
        reason=reason,
        struck_lines=list(struck.lines),
        struck_files=list(struck.files),
    )
