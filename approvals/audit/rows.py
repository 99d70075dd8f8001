"""Compares the rows and files that pages show with the events that recorded them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice, zip_longest
from uuid import UUID

from django.db.models import Exists, OuterRef

from approvals import erasable
from approvals.audit import entries, request_rows
from approvals.audit.comparing import compare
from approvals.audit.damage import Damage, reading
from approvals.audit.log import timestamp
from approvals.audit.stored import Stored, in_order, with_content
from approvals.bundles import Bundle, bundles_of
from approvals.digests import digest_of
from approvals.models import (
    Erasure,
    Event,
    PolicyVersion,
    Request,
    Retention,
    SearchEntry,
    SearchProgress,
    SelfTest,
    Session,
    Snapshot,
    Team,
)
from approvals.search.documents import TEXT_COLUMNS
from approvals.store import TeamFiles

BATCH = 50
FILES_REMEMBERED = 20_000

IsIntact = Callable[[int, str], bool]


def check_all() -> None:
    @lru_cache(FILES_REMEMBERED)
    def is_intact(team_id: int, sha256: str) -> bool:
        return TeamFiles(team_id).is_intact(sha256)

    with reading("A policy, self-test or retention rule"):
        _check_rules()
        for team in Team.objects.all():
            _check_retention(team)
    with reading("A workspace manifest"):
        for snapshot in Snapshot.objects.iterator(BATCH):
            if digest_of(snapshot.stored) != snapshot.sha256:
                raise Damage(f"The workspace manifest {snapshot.sha256} was altered.")
    with reading("A session"):
        sessions = Session.objects.select_related("token", "inputs").order_by("opened_at")
        for session in sessions.iterator(BATCH):
            with reading(f"Session {session.id}"):
                _check_session(session, is_intact)
    with reading("A request"):
        ids = Request.objects.order_by("submitted_at").values_list("id", flat=True).iterator()
        while batch := list(islice(ids, BATCH)):
            _check_requests(batch, is_intact)
    with reading("An erasure"):
        _check_erasures()
    _check_nothing_was_removed()


def _check_rules() -> None:
    versions = PolicyVersion.objects.order_by("id").iterator(BATCH)
    for version, event in zip_longest(versions, _events(kind="policy.adopted")):
        compare(entries.policy_adopted(version) if version else None, event, "a policy version")
    tests = SelfTest.objects.order_by("id").iterator(BATCH)
    for test, event in zip_longest(tests, _events(kind="profile.self_tested")):
        compare(entries.self_tested(test) if test else None, event, "a self-test")


def _check_retention(team: Team) -> None:
    days, hold_reason = None, ""
    for event in _events(team_id=team.id, kind__in=["retention.set", "hold.placed", "hold.lifted"]):
        if event.fields["kind"] == "retention.set":
            days = event.fields["data"]["days"]
        else:
            hold_reason = event.content["reason"] if event.fields["kind"] == "hold.placed" else ""
    rule = Retention.of(team)
    if (rule.days, rule.hold_reason) != (days, hold_reason):
        raise Damage(f"The retention period or legal hold of {team.name} is not the recorded one.")


def _check_session(session: Session, is_intact: IsIntact) -> None:
    subject = f"session {session.id}"
    # Filtered here: asked for no request, SQLite would go through every such event that there is.
    rows = Event.objects.filter(session_id=session.id).values_list("number", "body", "request_id")
    own = with_content([(number, body) for number, body, request_id in rows if not request_id])
    events = {event.fields["kind"]: event for event in own}
    is_erased = "content.erased" in events
    compare(
        entries.session_opened(session), events.get("session.opened"), subject, is_erased=is_erased
    )
    if is_erased:
        if any(getattr(session, name) != blank for name, blank in erasable.SESSION_BLANKS.items()):
            raise Damage(f"The {subject} shows content after its erasure.")
        return
    inputs, ended = events.get("session.inputs_stored"), events.get("session.ended")
    if (inputs and inputs.content["manifest"]) != (session.inputs and session.inputs.sha256):
        raise Damage(f"The inputs of {subject} are not the recorded ones.")
    recorded_end = (ended.content["reason"], ended.fields["at"]) if ended else ("", None)
    if recorded_end != (session.end_reason, session.ended_at and timestamp(session.ended_at)):
        raise Damage(f"The end of {subject} is not the recorded one.")
    files = session.inputs.manifest.files if session.inputs else ()
    _check_files(session, [entry.sha256 for entry in files], is_intact)


def _check_requests(ids: list[UUID], is_intact: IsIntact) -> None:
    events = defaultdict(list)
    for event in _events(request_id__in=ids):
        events[event.fields["request"]].append(event)
    columns = [field.attname for field in SearchEntry._meta.fields]
    found = SearchEntry.objects.filter(request_id__in=ids)
    texts = (f"text__{name}" for name in TEXT_COLUMNS)
    index = {row["request_id"]: row for row in found.values(*columns, *texts)}
    indexed_to = SearchProgress.objects.values_list("indexed", flat=True).first() or 0
    for rows in sorted(bundles_of(ids), key=lambda each: each.request.submitted_at):
        request, own = rows.request, events[str(rows.request.id)]
        with reading(f"Request {request.id}"):
            request_rows.check(rows, own)
            _check_files(request.session, _hashes_of(rows), is_intact)
            if own[-1].number <= indexed_to:
                request_rows.check_index(rows, index.get(request.id))


def _hashes_of(rows: Bundle) -> Iterator[str]:
    for verdict in rows.verdicts:
        yield from (entry.sha256 for entry in verdict.workspace.manifest.files)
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
    events = Event.objects.filter(kind="content.erased").values_list("number", *columns)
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


def _events(**filters: object) -> Iterator[Stored]:
    return in_order(Event.objects.filter(**filters))
