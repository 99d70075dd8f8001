"""What a reviewer does with a request."""

from collections.abc import Sequence

from django.utils import timezone

from approvals import limits
from approvals.actions import endings, verdicts
from approvals.actions.writing import publish, writing
from approvals.apart import judging
from approvals.attributions import Attribution
from approvals.audit import entries
from approvals.code import blocks_to_json, checked_blocks
from approvals.digests import digest_of
from approvals.errors import Conflict, Invalid
from approvals.models import Decision, PolicyVersion, Request, Status, User, Verdict
from approvals.policy import rules
from approvals.policy.findings import Harm
from approvals.policy.patterns import paths_typed_in
from approvals.policy.results import covered_by
from approvals.queries import answers, kernels, obstacles, owners
from approvals.queries.access import Permission, ensure
from approvals.text import checked_text


@writing()
def approve(request: Request, reviewer: User, digest: str, note: str = "") -> None:
    ensure_may_approve(request, reviewer, digest)
    store_approval(request, reviewer, note)


@writing()
def reject(request: Request, reviewer: User, digest: str, reason: str = "") -> None:
    """One rejection outweighs any number of approvals."""
    ensure_may_decide(request, reviewer, digest)
    store_rejection(request, reviewer, reason)


def store_approval(request: Request, reviewer: User, note: str, **group: object) -> None:
    """Call it inside `writing()`, once there is no obstacle."""
    take_effect(request, new_decision(request, reviewer, note, approved=True, **group))


def take_effect(request: Request, approval: Decision) -> None:
    lapses_at = timezone.now() + request.approval_lifetime(approval.verdict)
    if not obstacles.lacks_approvals(request, approval.verdict) and not request.move(
        Status.PENDING, to=Status.APPROVED, deadline=lapses_at
    ):
        raise _too_late(request)
    publish(request, entries.decided(request, approval))


def store_rejection(request: Request, reviewer: User, reason: str, **group: object) -> None:
    if not request.move(Status.PENDING, to=Status.REJECTED):
        raise _too_late(request)
    decision = new_decision(request, reviewer, reason, approved=False, **group)
    publish(request, entries.decided(request, decision))
    endings.count_round(request.session, failed=True)


@writing()
def stop(request: Request, reviewer: User) -> None:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    request.refresh_from_db()
    if not request.is_open:
        raise Conflict("It has already ended.")
    if request.status == Status.AWAITING_RELEASE:
        raise Conflict("It has already run. Release or discard its result.")
    endings.call_off(request, reviewer, Attribution.STOPPED_EARLY.to(reviewer.name))


def ensure_may_decide(request: Request, reviewer: User, digest: str) -> Verdict:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    request.read_again()
    if request.status != Status.PENDING:
        raise _too_late(request)
    if request.deadline is None or request.deadline <= timezone.now():
        raise Conflict("This request has expired. Your decision was not recorded.")
    if request.verdict is None or request.verdict.digest != digest:
        raise Conflict("This is not the code that your page showed. Read it again.")
    return request.verdict


def ensure_may_approve(request: Request, reviewer: User, digest: str) -> Verdict:
    verdict = ensure_may_decide(request, reviewer, digest)
    if obstacle := obstacles.to_approval(request, verdict, reviewer):
        raise Conflict(obstacle)
    return verdict


def _too_late(request: Request) -> Conflict:
    if question := getattr(request, "question", None):
        cause = f"{question.reviewer.name} has asked the agent about this request"
    elif (last := request.decisions.last()) and request.status != Status.EXPIRED:
        verb = "approved" if last.approved else "rejected"
        cause = f"{last.reviewer.name} already {verb} this request"
    else:
        cause = f"This request is not up for review: {request.get_status_display().lower()}"
    return Conflict(f"{cause}. Your decision was not recorded.")


def new_decision(
    request: Request, reviewer: User, reason: str, *, approved: bool, **group: object
) -> Decision:
    assert request.verdict
    return Decision.objects.create(
        request=request,
        reviewer=reviewer,
        verdict=request.verdict,
        digest=request.verdict.digest,
        approved=approved,
        reason=checked_text(reason, "reason", limits.REASON_LENGTH),
        **group,
    )


def edit_and_approve(
    request: Request, editor: User, digest: str, codes: Sequence[str], note: str = ""
) -> None:
    """Takes new code for each block. Approvals of the earlier code no longer count."""
    shown = ensure_may_decide(request, editor, digest)
    before = shown.revision.blocks
    if len(codes) != len(before):
        raise Invalid(f"The request has {len(before)} blocks, and the edit has {len(codes)}.")
    blocks = checked_blocks([(old.language, code) for old, code in zip(before, codes, strict=True)])
    if blocks == before:
        approve(request, editor, digest, note)
        return
    if obstacle := answers.obstacle_to_grant(blocks, shown.self_test.profile.profile):
        raise Invalid(f"The edit was not saved. {obstacle}")
    version = PolicyVersion.in_force(request.team_id)
    # Analysis can take a second, so it happens before the write lock is taken.
    earlier = kernels.earlier_cells(request.session, shown.kernel_state)
    workspace = owners.workspace_at(request.session, shown.workspace)
    judgement = judging.judge(
        request.team_id,
        request.session_id,
        version.policy,
        blocks,
        workspace,
        earlier,
        shown.self_test.surroundings,
    )
    if judgement.verdict is rules.Verdict.DENY:
        raise Invalid(f"The edit was not saved. {verdicts.denial(judgement)}")
    with writing():
        shown = ensure_may_decide(request, editor, digest)
        if PolicyVersion.in_force(request.team_id) != version:
            raise Conflict("The policy has just changed. Send the edit again.")
        code = blocks_to_json(blocks)
        revision = request.revisions.create(
            number=shown.revision.number + 1, stored=code, sha256=digest_of(code), editor=editor
        )
        publish(request, entries.edited(request, revision))
        verdict = verdicts.store(request.session, revision, shown.self_test, version, judgement)
        if obstacle := obstacles.to_edit(request, verdict, editor):
            raise Conflict(f"The edit was not saved. {obstacle}")
        request.move(Status.PENDING, to=Status.PENDING, verdict=verdict)
        publish(request, entries.judged(request, verdict))
        if not _reaches_further(verdict, shown):
            approve(request, editor, verdict.digest, note)


def _reaches_further(edited: Verdict, shown: Verdict) -> bool:
    """Whether it loads a module, or harms a file, that the editor has neither seen nor typed."""
    typed = paths_typed_in("\n".join(block.code for block in edited.revision.blocks))
    seen = covered_by(shown.findings)
    return not set(edited.modules) <= set(shown.modules) or any(
        harm not in seen.get(path, Harm.NONE) and path not in typed
        for path, harm in covered_by(edited.findings).items()
    )
