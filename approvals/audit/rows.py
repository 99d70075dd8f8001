"""Compares the rows and files that pages show with the events that recorded them."""

from collections.abc import Iterator
from itertools import zip_longest

from django.db.models import Exists, OuterRef, QuerySet

from approvals.audit import entries
from approvals.audit.damage import Damage, reading
from approvals.audit.log import Entry
from approvals.digests import digest_of
from approvals.models import (
    Event,
    Execution,
    PolicyVersion,
    Rehearsal,
    Request,
    SelfTest,
    Session,
    Snapshot,
    SpotCheck,
    Verdict,
)
from approvals.store import TeamFiles

BATCH = 50


def check_all() -> None:
    with reading("A policy or self-test"):
        _check_rules()
    for session in Session.objects.order_by("opened_at").iterator(BATCH):
        with reading(f"Session {session.id}"):
            _check_session(session)
    for request in Request.objects.order_by("submitted_at").iterator(BATCH):
        with reading(f"Request {request.id}"):
            _check_request(request)
    _check_nothing_was_removed()
    with reading("A workspace manifest"):
        _check_files()


def _check_rules() -> None:
    adoptions = _events(kind="policy.adopted").iterator(BATCH)
    for version, event in zip_longest(PolicyVersion.objects.order_by("id"), adoptions):
        _compare(entries.policy_adopted(version) if version else None, event, "a policy version")
    tests = SelfTest.objects.order_by("id").iterator(BATCH)
    for test, event in zip_longest(tests, _events(kind="profile.self_tested").iterator(BATCH)):
        _compare(entries.self_tested(test) if test else None, event, "a self-test")


def _check_session(session: Session) -> None:
    subject = f"session {session.id}"
    events = {event.kind: event for event in _events(session_id=session.id, request_id=None)}
    _compare(entries.session_opened(session), events.get("session.opened"), subject)
    inputs, ended = events.get("session.inputs_stored"), events.get("session.ended")
    if (inputs and inputs.content["manifest"]) != (session.inputs and session.inputs.sha256):
        raise Damage(f"The inputs of {subject} are not the recorded ones.")
    if (ended.content["reason"] if ended else "") != session.end_reason:
        raise Damage(f"The end of {subject} is not the recorded one.")


def _check_request(request: Request) -> None:
    subject = f"request {request.id}"
    events = list(_events(request_id=request.id))
    with_rows = [event for event in events if event.kind != "execution.stop_requested"]
    # Both by time, not by number: a clock that was set back is no damage.
    with_rows.sort(key=lambda event: (event.at, event.kind))
    expected = sorted(_entries_of(request), key=lambda entry: (entry.at, entry.kind))
    for entry, event in zip_longest(expected, with_rows):
        _compare(entry, event, subject)
    if events[-1].fields["status"] != request.status:
        raise Damage(f"Event {events[-1].number} left {subject} in another status than it shows.")
    for runs in (Execution.objects, Rehearsal.objects):
        if runs.filter(request=request).exclude(ended_at=None).exclude(live_output="").exists():
            raise Damage(f"The output that {subject} shows is not the recorded one.")
    latest = request.revisions.latest("number")
    verdict = Verdict.objects.filter(revision=latest).first()
    if request.verdict != verdict:
        raise Damage(f"The code that {subject} shows is not the recorded one.")


def _entries_of(request: Request) -> Iterator[Entry]:
    if not request.revisions.filter(number=1).exists():
        raise Damage(f"The code of request {request.id} is missing.")
    yield entries.submitted(request)
    for verdict in Verdict.objects.filter(revision__request=request):
        yield entries.judged(request, verdict)
    for decision in request.decisions.all():
        yield entries.decided(request, decision)
    yield from _review_entries_of(request)
    for execution in Execution.objects.filter(request=request):
        yield entries.queued(request, execution)
        if execution.started_at:
            yield entries.started(request, execution)
        if execution.ended_at:
            yield entries.ended(request, execution)
    if request.closed_at:
        yield entries.closed(request)


def _review_entries_of(request: Request) -> Iterator[Entry]:
    for revision in request.revisions.exclude(number=1, editor=None):
        yield entries.edited(request, revision)
    if request.escalated_at:
        yield entries.escalated(request)
    for rehearsal in request.rehearsals.all():
        yield entries.rehearsal_requested(request, rehearsal)
        if rehearsal.ended_at:
            yield entries.rehearsal_ended(request, rehearsal)
    for check in SpotCheck.objects.filter(request=request):
        yield entries.spot_check_drawn(request, check)
        if check.answered_at:
            yield entries.spot_check_answered(request, check)


def _compare(entry: Entry | None, event: Event | None, subject: str) -> None:
    if event is None:
        kind = entry.kind if entry else "such"
        raise Damage(f"The record has no {kind} event for {subject}.")
    if entry is None:
        raise Damage(f"Event {event.number} records something that {subject} no longer shows.")
    recorded = event.fields | {row.name: bytes(row.value) for row in event.contents.all()}
    for name, shown in (entry.fields | entry.values).items():
        if recorded.get(name) != shown:
            raise Damage(f"Event {event.number} differs from what {subject} shows, in {name!r}.")


def _check_nothing_was_removed() -> None:
    for column, model in (("session_id", Session), ("request_id", Request)):
        present = Exists(model.objects.filter(id=OuterRef(column)))
        if orphan := Event.objects.exclude(**{column: None}).exclude(present).first():
            raise Damage(f"Event {orphan.number} is about a {model.__name__.lower()} that is gone.")


def _check_files() -> None:
    for snapshot in Snapshot.objects.iterator(BATCH):
        if digest_of(snapshot.stored) != snapshot.sha256:
            raise Damage(f"The workspace manifest {snapshot.sha256} was altered.")
    for session in Session.objects.iterator(BATCH):
        files = TeamFiles(session.team_id)
        for sha256 in sorted(_hashes_of(session)):
            if not files.is_intact(sha256):
                raise Damage(f"The file {sha256} of session {session.id} is altered or missing.")


def _hashes_of(session: Session) -> set[str]:
    hashes = {entry.sha256 for entry in session.inputs.manifest.files} if session.inputs else set()
    for runs in (Execution.objects, Rehearsal.objects):
        for run in runs.filter(request__session=session).iterator(BATCH):
            hashes.add(run.output_sha256)
            hashes.update(change.entry.sha256 for change in run.file_changes)
    return hashes - {""}


def _events(**filters: object) -> QuerySet[Event]:
    return Event.objects.filter(**filters).prefetch_related("contents")
