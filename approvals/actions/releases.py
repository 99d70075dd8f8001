"""The second gate: a result is kept, held for a person, or discarded."""

from dataclasses import asdict
from datetime import timedelta

from django.utils import timezone

from approvals import limits
from approvals.actions import endings, notifications, usage
from approvals.actions.sessions import hold_files
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.digests import digest_of, result_digest
from approvals.errors import Conflict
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
    WithheldFile,
)
from approvals.policy.results import ResultJudgement
from approvals.policy.rules import Verdict
from approvals.queries import obstacles, owners
from approvals.queries.access import Permission, ensure
from approvals.text import checked_text, storable

DENIED = "The team's policy does not allow them."
EXPIRED = "No reviewer released them in time. Nobody rejected them."


def keep(request: Request, execution: Execution) -> None:
    """Call it inside `writing()`. The workspace moves on, and the agent may read the files."""
    session = request.session
    if execution.workspace_id not in (None, session.workspace_id):
        Session.objects.filter(id=session.id).update(workspace=execution.workspace)
    hold_files(session, {entry.sha256: entry.size for entry in execution.written})
    MadeFile.objects.bulk_create(
        MadeFile(request=request, fingerprint=each) for each in owners.made_by(execution, session)
    )
    succeeded = request.status == Status.FINISHED and execution.exit_code == 0
    endings.count_round(session, failed=not succeeded, ran=True)


def hold(request: Request, execution: Execution, judgement: ResultJudgement) -> None:
    """Call it inside `writing()`, once the request awaits release and its run is on the record."""
    session, sizes = request.session, {entry.sha256: entry.size for entry in execution.written}
    WithheldFile.objects.bulk_create(WithheldFile(session=session, sha256=each) for each in sizes)
    usage.charge(session.token_id, sizes)
    # `Request.move` takes it off again.
    Token.count_open(session.token_id, +1)
    held = HeldResult.objects.create(
        request=request,
        digest=_digest_of(execution),
        answer=judgement.verdict.value,
        stored_objections=[
            asdict(each) | {"concern": each.concern.value, "message": storable(each.message)}
            for each in judgement.objections
        ],
    )
    policy = execution.verdict.policy.policy
    request.deadline = held.held_at + timedelta(seconds=policy.expiry_seconds)
    request.escalates_at = held.held_at + timedelta(seconds=policy.escalation_seconds)
    request.save(update_fields=["deadline", "escalates_at"])
    publish(request, entries.result_held(request, held))
    if judgement.verdict is Verdict.DENY:
        endings.discard(request, DENIED)
    elif execution.ending == Status.STOPPED or execution.stopped_by or session.ended_at:
        # Whoever stopped it wants no more of it, and its agent may have gone.
        endings.discard(request, "The run was stopped before anyone could release them.")
    else:
        notifications.post(request, Delivery.Kind.WAITING)


@writing()
def release(request: Request, reviewer: User, digest: str, note: str = "") -> None:
    _ensure_may_decide(request, reviewer, digest)
    execution = request.execution
    if obstacle := obstacles.to_release(request, reviewer):
        raise Conflict(obstacle)
    if _digest_of(execution) != digest:
        raise Conflict("The stored result is not the one that was held. Discard it.")
    decision = _store(request, reviewer, digest, note, approved=True)
    is_enough = (
        obstacles.counted_releases(request).count()
        >= execution.verdict.policy.policy.approvals_needed
    )
    if is_enough and not request.move(Status.AWAITING_RELEASE, to=Status(execution.ending)):
        raise _too_late(request)
    publish(request, entries.result_decided(request, decision))
    if is_enough:
        Snapshot.objects.filter(id=execution.workspace_id or 0).update(is_kept=True)
        keep(request, execution)


@writing()
def discard(request: Request, reviewer: User, digest: str, reason: str = "") -> None:
    """One Discard outweighs any number of releases."""
    _ensure_may_decide(request, reviewer, digest)
    if not request.move(Status.AWAITING_RELEASE, to=Status.DISCARDED):
        raise _too_late(request)
    decision = _store(request, reviewer, digest, reason, approved=False)
    publish(request, entries.result_decided(request, decision))
    endings.count_round(request.session, failed=True, ran=True)


def _digest_of(execution: Execution) -> str:
    assert execution.workspace
    manifest = digest_of(execution.workspace.stored)
    return result_digest(execution.verdict.digest, manifest, execution.output_sha256)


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
    request: Request, reviewer: User, digest: str, reason: str, *, approved: bool
) -> ReleaseDecision:
    reason = checked_text(reason, "reason", limits.REASON_LENGTH)
    return request.release_decisions.create(
        reviewer=reviewer, digest=digest, approved=approved, reason=reason
    )
