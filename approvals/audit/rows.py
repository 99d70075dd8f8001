"""Compares the rows and files that pages show with the events that recorded them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby, zip_longest
from typing import Any
from uuid import UUID

from django.db.models import Exists, ForeignKey, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast

from approvals.audit import entries, index_rows, request_rows, rule_rows, shared_decisions
from approvals.audit.checks import Damage, Progress, compare, reading, was_erased
from approvals.audit.log import timestamp
from approvals.audit.stored import Stored, in_order
from approvals.db.bulk import batched
from approvals.digests import digest_of
from approvals.files.store import TeamFiles
from approvals.models import (
    Answer,
    Comment,
    Decision,
    Erasure,
    Event,
    EventKind,
    Execution,
    HeldResult,
    MadeFile,
    Question,
    Rehearsal,
    ReleaseDecision,
    Request,
    Revision,
    SearchEntry,
    Session,
    Snapshot,
    SpotCheck,
    StandingApproval,
    Verdict,
    WorkspaceUpdate,
)
from approvals.models.executions import written_by
from approvals.models.snapshots import files_in
from approvals.queries import erasable
from approvals.queries.bundles import Bundle, bundles_of, in_batches
from sandbox.manifest import InvalidManifest, Manifest

BATCH = 50
# One can be megabytes long.
SNAPSHOTS_A_FETCH = 4
FILES_REMEMBERED = 20_000

_UPDATES = (EventKind.SESSION_FILES_UPDATED, EventKind.SESSION_UNDONE)

IsIntact = Callable[[int, str], bool]


def check_all(progress: Progress) -> None:
    @lru_cache(FILES_REMEMBERED)
    def is_intact(team_id: int, sha256: str) -> bool:
        return TeamFiles(team_id).is_intact(sha256)

    with reading("A team, token, policy, profile, self-test or retention rule"):
        rule_rows.check_all()
    with reading("A workspace manifest"):
        _check_manifests()
    with reading("A session"):
        for batch in _ids_of(Session.objects.order_by("opened_at"), "sessions", progress):
            _check_sessions(batch, is_intact)
    with reading("A request"):
        # A session's together, so that each workspace is read as its difference from the last.
        requests = Request.objects.order_by("session__opened_at", "session_id", "submitted_at")
        workspaces = _Workspaces()
        for batch in _ids_of(requests, "requests", progress):
            for few in in_batches(batch):
                _check_requests(few, is_intact, workspaces)
    with reading("A group or a standing approval"):
        shared_decisions.check_all()
    with reading("An erasure"):
        _check_erasures()
    _check_nothing_was_removed()
    _check_nothing_dangles()
    with reading("The search index"):
        index_rows.check_the_rest()


def _ids_of(rows: QuerySet[Any], subject: str, progress: Progress) -> Iterator[list[UUID]]:
    ids, done, total = rows.values_list("id", flat=True).iterator(), 0, rows.count()
    for batch in batched(ids, BATCH):
        yield batch
        done += len(batch)
        progress(subject, done, total)


def _events_by(member: str, events: QuerySet[Event]) -> defaultdict[str, list[Stored]]:
    grouped = defaultdict(list)
    for event in in_order(events):
        grouped[event.fields[member]].append(event)
    return grouped


def _check_manifests() -> None:
    snapshots = Snapshot.objects.order_by("session_id", "id").iterator(SNAPSHOTS_A_FETCH)
    try:
        # Snapshots of version 1 have no session, and share nothing.
        for _, sharing in groupby(snapshots, lambda each: each.session_id or each.id):
            files_in(map(_with_its_root_checked, sharing))
    except InvalidManifest as error:
        raise Damage(str(error)) from None


def _with_its_root_checked(snapshot: Snapshot) -> Snapshot:
    if digest_of(snapshot.stored) != snapshot.sha256:
        raise Damage(f"The workspace manifest {snapshot.sha256} was altered.")
    return snapshot


def _check_sessions(ids: list[UUID], is_intact: IsIntact) -> None:
    # Without the cast, SQLite would go through every event of no request that there is.
    found = Event.objects.filter(session_id__in=ids).alias(request=Cast("request_id", TextField()))
    events = _events_by("session", found.filter(request__isnull=True))
    sessions = Session.objects.filter(id__in=ids).select_related("token").order_by("opened_at")
    for session in sessions.prefetch_related("updates__by").iterator(BATCH):
        with reading(f"Session {session.id}"):
            _check_session(session, events[str(session.id)], is_intact)


def _check_session(session: Session, own: list[Stored], is_intact: IsIntact) -> None:
    subject = f"session {session.id}"
    events = {event.fields["kind"]: event for event in own}
    is_erased = was_erased(own, subject)
    compare(
        entries.session_opened(session),
        events.get(EventKind.SESSION_OPENED),
        subject,
        is_erased=is_erased,
    )
    inputs, ended = events.get(EventKind.SESSION_INPUTS_STORED), events.get(EventKind.SESSION_ENDED)
    if (ended and ended.fields["at"]) != (session.ended_at and timestamp(session.ended_at)):
        raise Damage(f"The end of {subject} is not the recorded one.")
    updates = list(session.updates.all())
    recorded = [event for event in own if event.fields["kind"] in _UPDATES]
    for update, event in zip_longest(updates, recorded):
        entry = entries.workspace_updated(session, update) if update else None
        compare(entry, event, subject, is_erased=is_erased)
    if is_erased:
        shown = (getattr(session, name) != blank for name, blank in erasable.SESSION_BLANKS.items())
        if any(shown) or any(each.workspace_id for each in updates) or session.nodes.exists():
            raise Damage(f"The {subject} shows content after its erasure.")
        return
    if (inputs and inputs.content["manifest"]) != (session.inputs and session.inputs.sha256):
        raise Damage(f"The inputs of {subject} are not the recorded ones.")
    outlined = (each for each in own if each.fields["kind"] == EventKind.SESSION_OUTLINED)
    if {k: v for each in outlined for k, v in each.content["outlines"].items()} != session.outlines:
        raise Damage(f"The confidential inputs of {subject} are not the recorded ones.")
    if (ended.content["reason"] if ended else "") != session.end_reason:
        raise Damage(f"The end of {subject} is not the recorded one.")
    _check_files(session, erasable.own_files(session), is_intact)


class _Workspaces:
    """Gives the hashes of a workspace's files, but for those that the last one had too."""

    def __init__(self) -> None:
        self._session_id, self._last = UUID(int=0), Manifest()

    def new_in(self, session_id: UUID, workspace: Manifest) -> list[str]:
        last = self._last if session_id == self._session_id else Manifest()
        self._session_id, self._last = session_id, workspace
        return [entry.sha256 for entry in written_by(workspace.changes_since(last))]


def _check_requests(ids: list[UUID], is_intact: IsIntact, workspaces: _Workspaces) -> None:
    events = _events_by("request", Event.objects.filter(request_id__in=ids))
    made = defaultdict(set)
    for row in MadeFile.objects.filter(request_id__in=ids):
        made[row.request_id].add(row.fingerprint)
    bundles = sorted(bundles_of(ids), key=lambda each: ids.index(each.request.id))
    for rows in bundles:
        request = rows.request
        with reading(f"Request {request.id}"):
            request_rows.check(rows, events[str(request.id)])
            request_rows.check_what_was_kept(rows, made[request.id])
            request_rows.check_what_was_struck(rows)
            _check_files(request.session, _hashes_of(rows, workspaces), is_intact)
    index_rows.check_requests(bundles, {each: events[str(each)][-1].number for each in ids})


def _hashes_of(rows: Bundle, workspaces: _Workspaces) -> Iterator[str]:
    for verdict in rows.verdicts:
        yield from workspaces.new_in(rows.request.session_id, verdict.workspace.manifest)
    for run in rows.runs:
        yield from filter(None, [run.output_sha256])
        yield from (change.entry.sha256 for change in run.file_changes)


def _check_files(session: Session, hashes: Iterable[str], is_intact: IsIntact) -> None:
    for sha256 in hashes:
        if not is_intact(session.team_id, sha256):
            raise Damage(f"The file {sha256} of session {session.id} is altered or missing.")


def _check_erasures() -> None:
    columns = ("session_id", "request_id")
    rows = Erasure.objects.order_by("event_id").values_list("event_id", *columns)
    events = Event.objects.filter(kind=EventKind.CONTENT_ERASED).values_list("number", *columns)
    for row, event in zip_longest(rows.iterator(), events.iterator()):
        if row != event:
            raise Damage(
                f"The erasure in event {(event or row)[0]} is not the one that pages show."
            )
    erased = Request.objects.filter(id__in=Erasure.objects.values("request"))
    for place in erasable.PLACES:
        shown = place.rows(erased).values(place.path_to_request, *place.blanks)
        for values in shown.iterator(BATCH):
            request_id = values.pop(place.path_to_request)
            if values != place.blanks:
                raise Damage(f"Request {request_id} shows content after its erasure.")


def _check_nothing_was_removed() -> None:
    for column, model in (("session_id", Session), ("request_id", Request)):
        present = Exists(model.objects.filter(id=OuterRef(column)))
        if orphan := Event.objects.exclude(**{column: None}).exclude(present).first():
            raise Damage(f"Event {orphan.number} is about a {model.__name__.lower()} that is gone.")


def _check_nothing_dangles() -> None:
    """A decision that belongs to no request is in no bundle, yet its verdict would count it."""
    first_gate = (Revision, Verdict, Decision, Execution, Rehearsal, SpotCheck)
    second_gate = (HeldResult, ReleaseDecision, Answer)
    others = (StandingApproval, Question, Comment, WorkspaceUpdate, SearchEntry)
    for model in (*first_gate, *second_gate, *others):
        for link in (field for field in model._meta.fields if isinstance(field, ForeignKey)):
            target = link.target_field.model._meta.base_manager.filter(pk=OuterRef(link.attname))
            linked = model._meta.base_manager.exclude(**{link.attname: None})
            if linked.exclude(Exists(target)).exists():
                name = model._meta.verbose_name
                raise Damage(f"A {name} names a {link.name} that does not exist.")
