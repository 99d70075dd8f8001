"""Every row of many requests, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Expression, Model, QuerySet, TextField, prefetch_related_objects
from django.db.models.functions import Cast, Length

from approvals.db.prepared import Given, PreparedForIds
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
    Session,
    Snapshot,
    SpotCheck,
    Verdict,
)

# Characters of code and manifests. Loaded, they take about ten times that in bytes.
BATCH_LENGTH = 1_000_000
ENTRY_LENGTH = 150
# Versions of a workspace share what did not change, which is taken to be all but one part in this.
SHARING = 20

Row = TypeVar("Row", bound=Model)


def _rows_of(model: type[Row], *related: str, request: str = "request__id") -> PreparedForIds[Row]:
    """The index reads these every few seconds, and most have no rows."""

    def build(ids: Sequence[Given]) -> QuerySet[Row]:
        rows = model._default_manager.filter(**{f"{request}__in": ids})
        return rows.select_related(*related) if related else rows

    return PreparedForIds(build)


def _lengths_of(model: type[Model], value: Expression) -> PreparedForIds[Any]:
    rows = model._meta.base_manager
    return PreparedForIds(
        lambda ids: rows.filter(request__id__in=ids).values_list("request", value)
    )


def _workspaces_of(model: type[Model], request: str) -> PreparedForIds[Any]:
    root = Length(Cast("workspace__stored", TextField()))
    columns = (request, "workspace", "workspace__session_id", "workspace__entry_count", root)
    rows = model._meta.base_manager
    return PreparedForIds(
        lambda ids: rows.filter(**{f"{request}__id__in": ids}).values_list(*columns)
    )


_LENGTHS = (
    _lengths_of(Revision, Length(Cast("stored", TextField()))),
    _lengths_of(Answer, Length("output")),
)
_WORKSPACES = (
    _workspaces_of(Verdict, "revision__request"),
    _workspaces_of(Execution, "request"),
    _workspaces_of(Rehearsal, "request"),
)
_REQUESTS = _rows_of(Request, request="id")
_SESSIONS = _rows_of(Session, "token__owner", request="id")
_REVISIONS = _rows_of(Revision)
_VERDICTS = _rows_of(Verdict, "standing__decision__reviewer", request="revision__request__id")
_DECISIONS = _rows_of(Decision, "reviewer", "standing")
_EXECUTIONS = _rows_of(Execution)
_REHEARSALS = _rows_of(Rehearsal, "reviewer")
_SPOT_CHECKS = _rows_of(SpotCheck, "reviewer")
_HELD_RESULTS = _rows_of(HeldResult)
_ANSWERS = _rows_of(Answer)
_RELEASE_DECISIONS = _rows_of(ReleaseDecision, "reviewer")
_QUESTIONS = _rows_of(Question, "reviewer")
_COMMENTS = _rows_of(Comment, "author", "colleague")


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
    for request_id, length in (row for each in _LENGTHS for row in each.all(request_ids)):
        lengths[request_id][object()] = length or 0
    for workspaces in _WORKSPACES:
        for request_id, snapshot_id, session_id, count, length in workspaces.all(request_ids):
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
    bundles = {request.id: Bundle(request) for request in _REQUESTS.all(request_ids)}
    _share_sessions([rows.request for rows in bundles.values()])
    revisions = {each.id: each for each in _REVISIONS.all(bundles)}
    for revision in revisions.values():
        bundles[revision.request_id].revisions.append(revision)
    verdicts = {each.id: each for each in sorted(_VERDICTS.all(bundles), key=attrgetter("id"))}
    prefetch_related_objects(list(verdicts.values()), "policy", "self_test__profile")
    for verdict in verdicts.values():
        verdict.revision = revisions[verdict.revision_id]
        bundles[verdict.revision.request_id].verdicts.append(verdict)
    for decision in _DECISIONS.all(bundles):
        bundles[decision.request_id].decisions.append(decision)
    for execution in _EXECUTIONS.all(bundles):
        execution.request = bundles[execution.request_id].request
        bundles[execution.request_id].execution = execution
    for rehearsal in _REHEARSALS.all(bundles):
        bundles[rehearsal.request_id].rehearsals.append(rehearsal)
    for check in _SPOT_CHECKS.all(bundles):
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
    for held in _HELD_RESULTS.all(bundles):
        held.request = bundles[held.request_id].request
        bundles[held.request_id].held_result = held
    for answer in _ANSWERS.all(bundles):
        answer.request = bundles[answer.request_id].request
        bundles[answer.request_id].answer = answer
    for vote in _RELEASE_DECISIONS.all(bundles):
        bundles[vote.request_id].release_decisions.append(vote)


def _add_discussion(bundles: dict[UUID, Bundle]) -> None:
    for question in _QUESTIONS.all(bundles):
        bundles[question.request_id].question = question
    for comment in _COMMENTS.all(bundles):
        bundles[comment.request_id].comments.append(comment)


def _share_sessions(requests: Sequence[Request]) -> None:
    sessions = {each.id: each for each in _SESSIONS.all({each.session_id for each in requests})}
    for request in requests:
        if request.session_id in sessions:
            request.session = sessions[request.session_id]


def _share_workspaces(rows: Sequence[Verdict | Execution | Rehearsal | Answer]) -> None:
    snapshots = Snapshot.objects.in_bulk({row.workspace_id for row in rows if row.workspace_id})
    for row in rows:
        if row.workspace_id in snapshots:
            row.workspace = snapshots[row.workspace_id]
