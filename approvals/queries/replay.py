"""What a draft policy would have done to a team's past requests. It changes nothing."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q

from approvals import limits
from approvals.errors import Invalid
from approvals.models import Decision, Request, Revision, Team, Verdict
from approvals.policy import rules
from approvals.policy.rules import InvalidPolicy, Policy, parse_policy
from approvals.queries import kernels

MAX_REQUESTS = 2_000
MAX_SECONDS = 20


@dataclass(frozen=True)
class Objection:
    """A person did not want this code run as it was, and the draft would run it unasked."""

    request: Request
    who: str
    did: str
    reason: str


@dataclass
class Replay:
    total: int
    total_objected: int
    replayed: int = 0
    prompts_before: int = 0
    prompts_after: int = 0
    objections: list[Objection] = field(default_factory=list)
    # These ran, or were approved, and the draft would deny them.
    newly_denied: list[Request] = field(default_factory=list)

    @property
    def prompts_saved(self) -> int:
        return self.prompts_before - self.prompts_after

    @property
    def objected_not_replayed(self) -> int:
        return max(0, self.total_objected - self.replayed)


def replay(team: Team, draft: rules.Policy) -> Replay:
    """Requests that a person objected to come first, then the newest, until a limit is met."""
    originals = Verdict.objects.filter(revision__request__team=team, revision__number=1)
    originals = originals.filter(revision__request__erasure=None)
    request = OuterRef("revision__request")
    objected = (
        Q(Exists(Decision.objects.filter(request=request, approved=False)))
        | Q(Exists(Revision.objects.filter(request=request, number=2)))
        | Q(revision__request__spot_check__is_fine=False)
    )
    first = list(originals.filter(objected).order_by("-id").values_list("id", flat=True))
    newest = originals.order_by("-id").values_list("id", flat=True)[:MAX_REQUESTS]
    result = Replay(originals.count(), len(first))
    deadline = time.monotonic() + MAX_SECONDS
    for verdict_id in dict.fromkeys([*first, *newest]):
        if time.monotonic() > deadline:
            break
        verdict = Verdict.objects.select_related("revision__request__session").get(id=verdict_id)
        _count(result, verdict, draft)
    return result


def _count(result: Replay, verdict: Verdict, draft: rules.Policy) -> None:
    request = verdict.revision.request
    workspace = request.session.workspace_at(verdict.workspace)
    earlier = kernels.earlier_cells(request.session, verdict.kernel_state)
    profile = verdict.self_test.profile.profile
    answer = draft.judge(verdict.revision.blocks, workspace, earlier).under(profile).verdict
    result.replayed += 1
    result.prompts_before += verdict.answer == rules.Verdict.REVIEW
    result.prompts_after += answer is rules.Verdict.REVIEW
    if answer is rules.Verdict.ALLOW:
        if objection := next(_objections(request), None):
            result.objections.append(objection)
    elif answer is rules.Verdict.DENY and (verdict.allows or not verdict.approvals_missing):
        result.newly_denied.append(request)


def _objections(request: Request) -> Iterator[Objection]:
    for decision in request.decisions.filter(approved=False):
        yield Objection(request, decision.reviewer.name, "rejected it", decision.reason)
    for revision in request.revisions.defer("stored"):
        if revision.editor:
            yield Objection(request, revision.editor.name, "edited it first", "")
    check = getattr(request, "spot_check", None)
    if check and check.is_fine is False:
        yield Objection(request, check.reviewer.name, "flagged it in a spot check", check.reason)


def checked_policy(text: str) -> Policy:
    try:
        if len(text) > limits.POLICY_LENGTH:
            raise InvalidPolicy(f"A policy may have {limits.POLICY_LENGTH:,} characters.")
        return parse_policy(text)
    except InvalidPolicy as error:
        raise Invalid(f"{error} The policy in force is unchanged.") from None
