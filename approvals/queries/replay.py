"""What a draft policy would have done to a team's past requests. It changes nothing."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals import limits
from approvals.apart import Failed, judging
from approvals.errors import Invalid
from approvals.models import Decision, Question, Request, Revision, Team, Verdict
from approvals.policy import rules
from approvals.policy.rules import InvalidPolicy, Policy, Treatment, parse_policy
from approvals.policy.sensitive.kinds import in_words
from approvals.queries import answers, kernels, owners
from approvals.queries.masks import Mask
from mayrun._files.names import is_marked
from sandbox.manifest import Owner

MAX_REQUESTS = 2_000
MAX_SECONDS = 20
EXAMPLES = 20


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
    # The results in which it would mask or hold something, with how many values of each kind.
    masked: dict[Request, dict[str, int]] = field(default_factory=dict)
    held_results: int = 0
    # By kind, the values that were masked then, and that it would give in clear.
    newly_passed: Counter[str] = field(default_factory=Counter)
    # The results in which it would mask or hold more than was masked then, and how much more.
    newly_masked: dict[Request, Counter[str]] = field(default_factory=dict)
    # By session, the contact details that it would have passed.
    contacts: dict[UUID, set[str]] = field(default_factory=dict)

    @property
    def masked_in_words(self) -> str:
        return in_words(sum(map(Counter, self.masked.values()), Counter()))

    @property
    def newly_passed_in_words(self) -> str:
        return in_words(self.newly_passed)

    @property
    def masked_examples(self) -> list[tuple[Request, str]]:
        return [
            (each, in_words(counts)) for each, counts in islice(self.newly_masked.items(), EXAMPLES)
        ]

    @property
    def prompts_saved(self) -> int:
        return self.prompts_before - self.prompts_after

    @property
    def objected_not_replayed(self) -> int:
        return max(0, self.total_objected - self.replayed)


def replay(team: Team, draft: rules.Policy) -> Replay:
    """Requests that a person objected to come first, then the newest, until a limit is met."""
    originals = Verdict.objects.filter(revision__request__team=team, revision__number=1)
    originals = originals.filter(
        revision__request__erasure=None, revision__request__is_file_operation=False
    )
    request = OuterRef("revision__request")
    objected = (
        Q(Exists(Decision.objects.filter(request=request, approved=False)))
        | Q(Exists(Revision.objects.filter(request=request, number=2)))
        | Q(revision__request__spot_check__is_fine=False)
        | Q(Exists(_unsettled_questions().filter(request=request)))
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
        _count_values(result, verdict.revision.request, draft)
    return result


def _count(result: Replay, verdict: Verdict, draft: rules.Policy) -> None:
    request = verdict.revision.request
    workspace = owners.workspace_at(request.session, verdict.workspace)
    earlier = kernels.earlier_cells(request.session, verdict.kernel_state)
    blocks, around = verdict.revision.blocks, verdict.self_test.surroundings
    try:
        answer = judging.judge(
            request.team_id, request.session_id, draft, blocks, workspace, earlier, around
        ).verdict
    except Failed:
        answer = rules.Verdict.DENY
    result.replayed += 1
    result.prompts_before += verdict.answer == rules.Verdict.REVIEW
    result.prompts_after += answer is rules.Verdict.REVIEW
    if answer is rules.Verdict.ALLOW:
        if objection := next(_objections(request), None):
            reason = Mask(request.session).words(objection.reason)
            result.objections.append(replace(objection, reason=reason))
    elif answer is rules.Verdict.DENY and (
        verdict.allows or verdict.standing_id or not verdict.approvals_missing
    ):
        result.newly_denied.append(request)


def _count_values(result: Replay, request: Request, policy: Policy) -> None:
    """A session's results are not replayed in order, so its allowance may go to other ones."""
    execution, session = getattr(request, "execution", None), request.session
    if execution is None or not execution.ended_at:
        return
    mask = Mask(session, policy)
    mask.contacts = result.contacts.setdefault(session.id, set())
    try:
        draft = answers.stored_draft(execution, mask)
    except FileNotFoundError:
        return
    mask.contacts.update(draft.contacts_in_clear)
    if counts := draft.counts(Treatment.MASK, Treatment.HOLD):
        result.masked[request] = counts
    files = execution.verdict.workspace.manifest.files if policy.confidential else ()
    uploads = (entry for entry in files if entry.owner is not Owner.SESSION)
    is_confidential = any(is_marked(entry.path, policy.confidential) for entry in uploads)
    # Whatever the policy, by its agent or by a dataset.
    is_confidential |= bool(session.confidential or (session.datasets and session.outlines))
    result.held_results += bool(draft.held_kinds or is_confidential)
    guarded, passed = _counts_then(request)
    if more := Counter(counts) - guarded:
        result.newly_masked[request] = more
    result.newly_passed += (Counter(draft.counts(Treatment.PASS)) - passed) & guarded


def _counts_then(request: Request) -> tuple[Counter[str], Counter[str]]:
    """What was masked or held, and what passed. An answer counts nothing that was struck."""
    if (held := getattr(request, "held_result", None)) and held.draft:
        then = answers.held_draft(request)
        guarded = then.counts(Treatment.MASK, Treatment.HOLD)
        return Counter(guarded), Counter(then.counts(Treatment.PASS))
    answer = getattr(request, "answer", None)
    return Counter(answer.masked if answer else {}), Counter(answer.passed if answer else {})


def _objections(request: Request) -> Iterator[Objection]:
    for decision in request.decisions.filter(approved=False):
        yield Objection(request, decision.reviewer.name, "rejected it", decision.reason)
    for revision in request.revisions.defer("stored"):
        if revision.editor:
            yield Objection(request, revision.editor.name, "edited it first", "")
    check = getattr(request, "spot_check", None)
    if check and check.is_fine is False:
        yield Objection(request, check.reviewer.name, "flagged it in a spot check", check.reason)
    for question in _unsettled_questions().filter(request=request):
        yield Objection(request, question.reviewer.name, "asked about it", question.text)


def _unsettled_questions() -> QuerySet[Question]:
    """A question is no objection once a person has approved that same code in its session."""
    approvals = Decision.objects.filter(
        approved=True,
        request__session=OuterRef("request__session"),
        verdict__revision__sha256=OuterRef("request__verdict__revision__sha256"),
        decided_at__gt=OuterRef("asked_at"),
    )
    return Question.objects.filter(~Exists(approvals))


def checked_policy(text: str) -> Policy:
    try:
        if len(text) > limits.POLICY_LENGTH:
            raise InvalidPolicy(f"A policy may have {limits.POLICY_LENGTH:,} characters.")
        return parse_policy(text)
    except InvalidPolicy as error:
        raise Invalid(f"{error} The policy in force is unchanged.") from None
