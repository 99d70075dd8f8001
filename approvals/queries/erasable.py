"""Where a request's content is kept, and what else holds the same files."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import Exists, Model, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.models import (
    Answer,
    Comment,
    Decision,
    Erasure,
    Execution,
    FileReference,
    HeldResult,
    JoinedKey,
    Question,
    Rehearsal,
    ReleaseDecision,
    Request,
    Revision,
    Session,
    Snapshot,
    SpotCheck,
    StandingApproval,
    Team,
    Verdict,
    WithheldFile,
)
from approvals.models.retention import HeldChunk
from approvals.models.snapshots import files_in

ERASED_TITLE = "(erased)"
SESSION_BLANKS: dict[str, Any] = {
    "title": ERASED_TITLE,
    "key": None,
    "on_behalf_of": "",
    "end_reason": "",
    "inputs": None,
    "writable": [],
    "confidential": [],
    "exclude": [],
    "outlines": {},
}
HOLDERS_NAMED = 5

Requests = Collection[Request] | QuerySet[Request]


@dataclass(frozen=True)
class Place:
    """A table with content. Erasure writes these blanks, and verify looks for them."""

    model: type[Model]
    path_to_request: str
    blanks: dict[str, Any]

    def rows(self, requests: Requests) -> QuerySet[Any]:
        ids = requests.values("id") if isinstance(requests, QuerySet) else [r.id for r in requests]
        return self.model._default_manager.filter(**{f"{self.path_to_request}__in": ids})


_RUN_BLANKS: dict[str, Any] = {
    "output_sha256": "",
    "live_output": "",
    "notices": [],
    "cell": None,
    "workspace": None,
}
PLACES = (
    Place(
        Request,
        "id",
        {"key": None, "requester": "", "task": "", "explanation": "", "close_reason": ""},
    ),
    Place(JoinedKey, "request", {"key": ""}),
    Place(Revision, "request", {"stored": [], "sha256": ""}),
    Place(
        Verdict,
        "revision__request",
        {"digest": "", "stored_findings": [], "importable": [], "modules": [], "network": []}
        | {"lacks": None, "standing_salt": ""},
    ),
    Place(Decision, "request", {"digest": "", "reason": "", "likeness": ""}),
    Place(StandingApproval, "decision__request", {"salt": ""}),
    Place(Question, "request", {"text": "", "reply": ""}),
    Place(Comment, "request", {"text": ""}),
    Place(Execution, "request", _RUN_BLANKS | {"traffic": {}, "opened": None}),
    Place(
        HeldResult,
        "request",
        {"digest": "", "stored_objections": [], "draft": None, "close_reason": ""},
    ),
    Place(ReleaseDecision, "request", {"digest": "", "reason": ""}),
    Place(
        Answer,
        "request",
        {"message": "", "output": "", "workspace": None, "names": {}, "contacts": []},
    ),
    Place(Rehearsal, "request", _RUN_BLANKS),
    Place(SpotCheck, "request", {"reason": ""}),
)


@dataclass
class SharedFile:
    """A file that an erasure will not delete, and why."""

    name: str
    is_input: bool = False
    requests: list[Request] = field(default_factory=list)
    sessions: list[Session] = field(default_factory=list)
    more: int = 0


def snapshot_ids(requests: Requests) -> set[int]:
    before = Verdict.objects.filter(revision__request__in=requests)
    kept = Answer.objects.filter(request__in=requests).exclude(workspace=None)
    named = (rows.values_list("workspace", flat=True) for rows in (before, kept))
    return set(_of_runs(requests, "workspace")).union(*named)


def sessions_holding(team_id: int, sha256: str) -> QuerySet[Session]:
    references, withheld = (
        model.objects.filter(sha256=sha256, session__team_id=team_id).values("session")
        for model in (FileReference, WithheldFile)
    )
    return Session.objects.filter(Q(id__in=references) | Q(id__in=withheld))


def is_needed(team_id: int, sha256: str) -> bool:
    """As a file, or as a chunk of one."""
    as_a_chunk = HeldChunk.objects.filter(sha256=sha256, session__team_id=team_id)
    return sessions_holding(team_id, sha256).exists() or as_a_chunk.exists()


def files_of(requests: Requests) -> dict[str, str]:
    """By hash, a name of each file that the requests could reach, wrote or printed."""
    names = dict.fromkeys(_of_runs(requests, "output_sha256"), "The printed output")
    return names | _files_in(snapshot_ids(requests))


def own_snapshot_ids(session: Session) -> set[int]:
    """Those of the session itself, and of no request: its uploads, and what undo left."""
    ids = [session.inputs_id, *(update.workspace_id for update in session.updates.all())]
    return set(filter(None, ids))


def own_files(session: Session) -> dict[str, str]:
    return _files_in(own_snapshot_ids(session))


def files_held_by(session: Session) -> dict[str, str]:
    return files_of(session.requests.all()) | own_files(session)


def shared_files(session: Session, request: Request | None) -> Iterator[SharedFile]:
    """What will outlive the erasure of a request or, with none, of the whole session."""
    kept = session.requests.filter(erasure=None).order_by("submitted_at")
    others = {each: files_of([each]) for each in kept.exclude(id=request.id)} if request else {}
    # The session's own content goes with its last request.
    files = files_of([request]) if request and others else files_held_by(session)
    inputs = own_files(session) if others else {}
    for sha256, name in sorted(files.items(), key=lambda pair: pair[1]):
        requests = [each for each, held in others.items() if sha256 in held]
        references = sessions_holding(session.team_id, sha256).exclude(id=session.id)
        total = len(requests) + references.count()
        if total or sha256 in inputs:
            sessions = list(references[:HOLDERS_NAMED])
            named = requests[:HOLDERS_NAMED]
            yield SharedFile(
                name, sha256 in inputs, named, sessions, total - len([*named, *sessions])
            )


def repeats_of(request: Request) -> QuerySet[Request]:
    """Other requests of the session that may quote it.

    Those with the same code quote its reason for rejection too. The findings of a later cell of
    its kernel can quote its names and values.
    """
    same_code = Request.objects.filter(revisions__sha256__in=request.revisions.values("sha256"))
    quoting = Q(id__in=same_code.values("id"))
    for run in Execution.objects.filter(request=request).select_related("verdict"):
        if kernel := run.verdict.kernel_state:
            later = Verdict.objects.filter(kernel__id=kernel.id, kernel__cells__gt=kernel.cells)
            quoting |= Q(id__in=later.values("revision__request"), erasure=None)
    others = Request.objects.filter(quoting, session_id=request.session_id).exclude(id=request.id)
    return others.order_by("submitted_at")


def _of_runs(requests: Requests, column: str) -> Iterator[Any]:
    for runs in (Execution.objects, Rehearsal.objects):
        yield from filter(None, runs.filter(request__in=requests).values_list(column, flat=True))


def _files_in(ids: Collection[int]) -> dict[str, str]:
    return files_in(Snapshot.objects.filter(id__in=ids).iterator(4))


def past_period(team: Team, days: int) -> QuerySet[Session]:
    # Whole days, so that the index is compacted once a day and not after each session.
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    erased = Erasure.objects.filter(session=OuterRef("id"), request__isnull=True)
    old = team.sessions.filter(ended_at__lt=midnight - timedelta(days=days))
    return old.exclude(Exists(erased))
