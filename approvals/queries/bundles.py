"""Every row of many requests, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Expression, Model, TextField
from django.db.models.functions import Cast, Length

from approvals.models import (
    Answer,
    Comment,
    Decision,
    Execution,
    HeldResult,
    Question,
    Rehearsal,
    ReleaseDecision,
    Request,
    Revision,
    Snapshot,
    SpotCheck,
    Verdict,
)

# Characters of code and manifests. Loaded, they take about ten times that in bytes.
BATCH_LENGTH = 1_000_000
ENTRY_LENGTH = 150
# Versions of a workspace share what did not change, which is taken to be all but one part in this.
SHARING = 20
_LONG_VALUES: tuple[tuple[type[Model], Expression], ...] = (
    (Revision, Length(Cast("stored", TextField()))),
    (Answer, Length("output")),
)
_WITH_WORKSPACES: tuple[tuple[type[Model], str], ...] = (
    (Verdict, "revision__request"),
    (Execution, "request"),
    (Rehearsal, "request"),
)


@dataclass
class Bundle:
    request: Request
    revisions: list[Revision] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    execution: Execution | None = None
    rehearsals: list[Rehearsal] = field(default_factory=list)
    held_result: HeldResult | None = None
    release_decisions: list[ReleaseDecision] = field(default_factory=list)
    answer: Answer | None = None
    spot_checks: list[SpotCheck] = field(default_factory=list)
    question: Question | None = None
    comments: list[Comment] = field(default_factory=list)

    @property
    def runs(self) -> list[Execution | Rehearsal]:
        return [*self.rehearsals, *filter(None, [self.execution])]


def in_batches(request_ids: Sequence[UUID]) -> Iterator[list[UUID]]:
    """In order, and so few at a time that their bundles are small. A large one comes alone."""
    lengths: defaultdict[UUID, dict[Hashable, int]] = defaultdict(dict)
    for model, value in _LONG_VALUES:
        rows = model._meta.base_manager.filter(request__in=request_ids)
        for request_id, row_id, length in rows.values_list("request", "pk", value):
            lengths[request_id][model, row_id] = length or 0
    for model, request in _WITH_WORKSPACES:
        rows = model._meta.base_manager.filter(**{f"{request}__in": request_ids})
        root = Length(Cast("workspace__stored", TextField()))
        columns = (request, "workspace", "workspace__session_id", "workspace__entry_count", root)
        for request_id, snapshot_id, session_id, count, length in rows.values_list(*columns):
            own, whole = lengths[request_id], (count or 0) * ENTRY_LENGTH
            own[snapshot_id] = (length or 0) + whole // SHARING
            own[session_id] = max(own.get(session_id, 0), whole)
    batch: list[UUID] = []
    held: set[Hashable] = set()
    total = 0
    for request_id in request_ids:
        own = lengths[request_id]
        total += sum(length for key, length in own.items() if key not in held)
        if batch and total > BATCH_LENGTH:
            yield batch
            batch, held = [], set()
        if not batch:
            # Its session's files are loaded whatever the batch, so they leave room for the next.
            total = sum(length for key, length in own.items() if not isinstance(key, UUID))
        batch.append(request_id)
        held.update(own)
    if batch:
        yield batch


def bundles_of(request_ids: Collection[UUID]) -> list[Bundle]:
    requests = Request.objects.filter(id__in=request_ids).prefetch_related("session__token")
    bundles = {request.id: Bundle(request) for request in requests}
    own = {"request_id__in": list(bundles)}
    revisions = {each.id: each for each in Revision.objects.filter(**own)}
    for revision in revisions.values():
        bundles[revision.request_id].revisions.append(revision)
    found = Verdict.objects.filter(revision_id__in=revisions)
    found = found.prefetch_related("policy", "self_test__profile", "standing")
    verdicts = {each.id: each for each in found.order_by("id")}
    for verdict in verdicts.values():
        verdict.revision = revisions[verdict.revision_id]
        bundles[verdict.revision.request_id].verdicts.append(verdict)
    for decision in Decision.objects.filter(**own).select_related("reviewer", "standing"):
        bundles[decision.request_id].decisions.append(decision)
    for execution in Execution.objects.filter(**own):
        execution.request = bundles[execution.request_id].request
        bundles[execution.request_id].execution = execution
    for rehearsal in Rehearsal.objects.filter(**own).select_related("reviewer"):
        bundles[rehearsal.request_id].rehearsals.append(rehearsal)
    for check in SpotCheck.objects.filter(**own).select_related("reviewer"):
        bundles[check.request_id].spot_checks.append(check)
    _add_releases(bundles)
    _add_discussion(bundles)
    for rows in bundles.values():
        linked: list[Request | Decision | Execution | Rehearsal] = [rows.request, *rows.decisions]
        for row in (*linked, *rows.runs):
            if row.verdict_id in verdicts:
                row.verdict = verdicts[row.verdict_id]
    _share_workspaces(
        [row for b in bundles.values() for row in (*b.verdicts, *b.runs, *filter(None, [b.answer]))]
    )
    return list(bundles.values())


def _add_releases(bundles: dict[UUID, Bundle]) -> None:
    for held in HeldResult.objects.filter(request_id__in=list(bundles)):
        held.request = bundles[held.request_id].request
        bundles[held.request_id].held_result = held
    for answer in Answer.objects.filter(request_id__in=list(bundles)):
        answer.request = bundles[answer.request_id].request
        bundles[answer.request_id].answer = answer
    for vote in ReleaseDecision.objects.filter(request__in=list(bundles)).select_related(
        "reviewer"
    ):
        bundles[vote.request_id].release_decisions.append(vote)


def _add_discussion(bundles: dict[UUID, Bundle]) -> None:
    own = {"request_id__in": list(bundles)}
    for question in Question.objects.filter(**own).select_related("reviewer"):
        bundles[question.request_id].question = question
    for comment in Comment.objects.filter(**own).select_related("author", "colleague"):
        bundles[comment.request_id].comments.append(comment)


def _share_workspaces(rows: Sequence[Verdict | Execution | Rehearsal | Answer]) -> None:
    snapshots = Snapshot.objects.in_bulk({row.workspace_id for row in rows if row.workspace_id})
    for row in rows:
        if row.workspace_id in snapshots:
            row.workspace = snapshots[row.workspace_id]
