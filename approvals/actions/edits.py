"""A reviewer changes the code, and approves their version."""

from collections.abc import Sequence

from approvals.actions import decisions, verdicts
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.code import blocks_to_json, checked_blocks
from approvals.digests import digest_of
from approvals.errors import Conflict, Invalid
from approvals.models import PolicyVersion, Request, Status, User, Verdict
from approvals.policy import rules
from approvals.policy.findings import Harm
from approvals.policy.patterns import paths_typed_in
from approvals.policy.results import covered_by
from approvals.queries import answers, kernels


def edit_and_approve(
    request: Request, editor: User, digest: str, codes: Sequence[str], note: str = ""
) -> None:
    """Take new code for each block. Approvals of the earlier code no longer count."""
    shown = decisions.ensure_may_decide(request, editor, digest)
    before = shown.revision.blocks
    if len(codes) != len(before):
        raise Invalid(f"The request has {len(before)} blocks, and the edit has {len(codes)}.")
    blocks = checked_blocks([(old.language, code) for old, code in zip(before, codes, strict=True)])
    if blocks == before:
        decisions.approve(request, editor, digest, note)
        return
    if obstacle := answers.obstacle_to_grant(blocks, shown.self_test.profile.profile):
        raise Invalid(f"The edit was not saved. {obstacle}")
    version = PolicyVersion.in_force(request.team_id)
    # Analysis can take a second, so it happens before the write lock is taken.
    earlier = kernels.earlier_cells(request.session, shown.kernel_state)
    judgement = version.policy.judge(blocks, request.session.workspace_at(shown.workspace), earlier)
    judgement = judgement.under(shown.self_test.profile.profile)
    if judgement.verdict is rules.Verdict.DENY:
        raise Invalid(f"The edit was not saved. {verdicts.denial(judgement)}")
    with writing():
        shown = decisions.ensure_may_decide(request, editor, digest)
        if PolicyVersion.in_force(request.team_id) != version:
            raise Conflict("The policy has just changed. Send the edit again.")
        code = blocks_to_json(blocks)
        revision = request.revisions.create(
            number=shown.revision.number + 1, stored=code, sha256=digest_of(code), editor=editor
        )
        publish(request, entries.edited(request, revision))
        verdict = verdicts.store(request.session, revision, shown.self_test, version, judgement)
        request.move(Status.PENDING, to=Status.PENDING, verdict=verdict)
        publish(request, entries.judged(request, verdict))
        if not _reaches_further(verdict, shown):
            decisions.approve(request, editor, verdict.digest, note)


def _reaches_further(edited: Verdict, shown: Verdict) -> bool:
    """Whether it loads a module, or harms a file, that the editor has neither seen nor typed."""
    typed = paths_typed_in("\n".join(block.code for block in edited.revision.blocks))
    seen = covered_by(shown.findings)
    return not set(edited.modules) <= set(shown.modules) or any(
        harm not in seen.get(path, Harm.NONE) and path not in typed
        for path, harm in covered_by(edited.findings).items()
    )
