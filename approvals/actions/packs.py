"""Makes an evidence pack. It is on the record before it is signed, and worth nothing until then."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, BinaryIO
from zipfile import ZipFile

from django.utils import timezone

from approvals.actions import checkpoints, indexing, tallies
from approvals.actions.writing import writing
from approvals.audit.checks import Damage, Progress, unreported
from approvals.audit.keys import Signer
from approvals.audit.log import Entry, record, timestamp
from approvals.audit.masked import Masks
from approvals.audit.packs.archive import ArchiveWriter
from approvals.audit.packs.choice import Choice
from approvals.audit.packs.lists import ListWriter
from approvals.audit.packs.record import write_events
from approvals.errors import Conflict, Invalid
from approvals.models import Checkpoint, Event, EventKind
from approvals.queries.access import Actor, System, name_of
from approvals.search.lookup import Search
from mayrun_verify.claims import Scope, scope_of
from mayrun_verify.file_names import FilePattern
from mayrun_verify.packs.archive import EVENTS, LISTS, REPORT, Question
from mayrun_verify.packs.checks import own_events
from mayrun_verify.packs.contents import Contents, is_listed
from mayrun_verify.packs.reach import Reach
from mayrun_verify.packs.summary import about
from sandbox.manifest import InvalidManifest


@dataclass(frozen=True)
class Written:
    requests: int
    # The number of the event that issued it.
    event: int
    # How many unlisted requests may have had the file.
    unchecked: int


def write(search: Search, by: Actor, file: BinaryIO, progress: Progress = unreported) -> Written:
    """The caller checks that `by` may audit the search's teams."""
    if not search.team_ids:
        raise Invalid("There is no team to make a pack of.")
    question = _question(search)
    # Refuses before anything is added to a record that cannot be signed.
    checkpoints.sign()
    lasts = tallies.tally(question.teams)
    checkpoint = checkpoints.stamp(checkpoints.sign())
    if question.scope is not Scope.PERIOD:
        indexing.catch_up()
    choice = Choice(question, lasts, checkpoint.size)
    with ZipFile(file, "w") as opened:
        archive = ArchiveWriter(opened)
        try:
            unchecked = _fill(archive, search, question, choice, checkpoint, by, progress)
        except (Damage, InvalidManifest) as damage:
            _ensure_nothing_was_erased(choice, lasts)
            raise Conflict(f"The record is damaged, so no pack was made. {damage}") from None
        data = {
            "pack": archive.add_index(question, checkpoint),
            "since": question.since,
            "until": question.until,
            # Only their names, since what was typed could never be erased from here.
            "filters": sorted(question.search),
        }
        with writing():
            _ensure_nothing_was_erased(choice, lasts)
            issues = [_issue(by, team, data, choice.listed[team]) for team in question.teams]
        archive.add_signature(issues, checkpoints.sign())
    return Written(choice.listed.total(), issues[0].number, len(unchecked))


def _issue(by: Actor, team: int, data: dict[str, Any], requests: int) -> Event:
    data = data | {"requests": requests}
    return record(Entry(kind=EventKind.PACK_ISSUED, by=by, team=team, data=data))


def _question(search: Search) -> Question:
    narrowing = [name for name in search.filters if name not in ("since", "until")]
    if scope_of(narrowing) is Scope.FILE:
        narrowing = ["file"]
    day = search.since or search.until
    return Question(
        teams=sorted(search.team_ids),
        since=timestamp(search.since) if search.since else None,
        until=timestamp(search.until) if search.until else None,
        zone=str(day.tzinfo) if day else timezone.get_current_timezone_name(),
        search={n: "yes" if (v := getattr(search, n)) is True else v for n in narrowing},
    )


def _fill(
    archive: ArchiveWriter,
    search: Search,
    question: Question,
    choice: Choice,
    checkpoint: Checkpoint,
    by: Actor,
    progress: Progress,
) -> list[str]:
    """Gives the unlisted requests that may have had the file."""
    masks = Masks()
    with closing(Contents()) as contents:
        with archive.member(LISTS) as file:
            writer = ListWriter(file, contents.lists)
            choice.add_requests(search, writer, contents.lists, masks, progress)
        choice.add_the_rest()
        with archive.member(EVENTS) as file:
            write_events(file, choice, checkpoint, contents, masks, progress)
        report = archive.add_table(contents, choice.listed.total(), progress)
        signer = Signer.load()
        assert signer
        made_by = name_of(by) if isinstance(by, System) else by.name
        facts = about(question, contents, made_by, timezone.now(), signer.public_key)
        unchecked = _unchecked(question, contents) if question.scope is Scope.FILE else []
        archive.add_text(REPORT, report.chunks(replace(facts, unchecked=unchecked)))
    return unchecked


def _unchecked(question: Question, contents: Contents) -> list[str]:
    """What the verifier will name, so that the report does not promise more than it finds."""
    had_it = Reach(FilePattern(question.search["file"]), contents.lists)
    return [
        submitted.fields["request"]
        for submitted in contents.of_kind(EventKind.REQUEST_SUBMITTED)
        if question.includes(submitted.fields["at"])
        and not is_listed(submitted)
        and had_it.of(own_events(contents, submitted)) is None
    ]


def _ensure_nothing_was_erased(choice: Choice, lasts: Mapping[int, int]) -> None:
    """Or the pack would lack content that it cannot account for, or hold what was erased."""
    since = Event.objects.filter(kind=EventKind.CONTENT_ERASED, number__gt=min(lasts.values()))
    if choice.sessions & set(map(str, since.values_list("session_id", flat=True))):
        raise Conflict("Some of its content was erased while the pack was made. Make it again.")
