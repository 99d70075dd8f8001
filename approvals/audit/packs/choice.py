"""Chooses the events that go into a pack, and how much of each."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import chain, groupby
from uuid import UUID

from django.db.models import QuerySet

from approvals.audit import tallies
from approvals.audit.checks import Progress
from approvals.audit.masked import Masks
from approvals.audit.packs.lists import ListWriter
from approvals.audit.request_table import snapshots_of
from approvals.db.bulk import batched
from approvals.models import Content, Event, EventKind
from approvals.search.lookup import Search
from mayrun_verify import receipt, table
from mayrun_verify.claims import Scope
from mayrun_verify.file_names import FilePattern
from mayrun_verify.packs import reach
from mayrun_verify.packs.archive import Question
from mayrun_verify.packs.contents import Lists
from mayrun_verify.packs.tallies import RULES, TALLY, closed_at, is_needed

REQUESTS_A_BATCH = 200
NAMING_FILES = ("binding", "manifest", "result")


class Part(IntEnum):
    NOTHING = 0
    # The event without its content.
    BARE = 1
    # With only what names its request's files.
    FILES = 2
    WHOLE = 3


class Choice:
    """`lasts` has the number of each team's last tally. Nothing later of that team is chosen."""

    def __init__(self, question: Question, lasts: Mapping[int, int], size: int) -> None:
        self._question, self._lasts = question, lasts
        # By an event's number.
        self.parts = bytearray(size + 1)
        self.listed = Counter[int]()
        self.sessions: set[str] = set()
        # The first event of the period, or of a request that is there.
        self.first = size
        self._busy: dict[int, tuple[int, int]] = {}
        self._relied_on: set[table.Subject] = set()

    def add_requests(
        self, search: Search, writer: ListWriter, lists: Lists, masks: Masks, progress: Progress
    ) -> None:
        scope = self._question.scope
        # Every request that could reach the file is listed, and the table says which opened it.
        by_index = replace(search, opened=False) if scope is Scope.FILE else search
        found = None if scope is Scope.PERIOD else set(chain(*by_index.batches()))
        requests = self._requests(search, found if scope is Scope.SEARCH else None)
        had_it = reach.Reach(FilePattern(search.file), lists)
        for index, batch in enumerate(batched(requests, REQUESTS_A_BATCH)):
            progress("requests", index * REQUESTS_A_BATCH, len(requests))
            snapshots, listed_sessions = snapshots_of(batch), set[str]()
            for session, stories in groupby(self._stories(batch), _session_of):
                # First, so that an erasure while its lists are read is not taken for damage.
                self.sessions.add(session)
                own = list(stories)
                mask = masks.of(session)
                writer.add_manifests(_named(own, reach.workspaces_of), snapshots, mask)
                for _, version in {pin for events in own for pin in reach.datasets_of(events)}:
                    writer.add_dataset(version, mask)
                listed = []
                for events in own:
                    is_found = found is None or UUID(events[0].fields["request"]) in found
                    is_listed = is_found or bool(had_it.of(events))
                    self._add_request(events, is_listed=is_listed)
                    listed += [events] * is_listed
                # The names of files that nobody released are confidential output too.
                if not mask.session.is_confidential:
                    writer.add_manifests(_named(listed, _left_by), snapshots, mask)
                listed_sessions.update([session] * bool(listed))
            self._add_sessions(listed_sessions)

    def add_the_rest(self) -> None:
        """The tallies and what they count, the rules, and what the requests rely on."""
        question = self._question
        for team, last in self._lasts.items():
            own = Event.objects.filter(team_id=team, number__lte=last)
            self._mark(own.filter(kind__in=[TALLY, *RULES]), Part.WHOLE)
            for fields in (
                tallies.fields_of(team, last) if question.scope is not Scope.SEARCH else ()
            ):
                data = fields["data"]
                if is_needed(data, question.since, question.until, self._busy.get(team, ())):
                    self.first = min(self.first, data["after"])
                    span = data["after"] + 1, data["through"]
                    self._mark(own.filter(number__range=span), Part.BARE)
        for granted in Event.of_granted(question.teams):
            self._mark(granted.filter(kind=EventKind.PROFILE_DEFINED), Part.WHOLE)
        named = Event.objects.filter(kind__in={kind for kind, _ in self._relied_on} - RULES)
        for number, its_team, body in named.values_list("number", "team_id", "body").iterator():
            subject = table.subject_of(json.loads(bytes(body)))
            if subject in self._relied_on and self._may_have(number, its_team):
                self.parts[number] = Part.WHOLE

    def _requests(self, search: Search, only: set[UUID] | None) -> list[UUID]:
        """A session's come together, since they share their lists of files."""
        limits = {"at__gte": search.since, "at__lte": search.until}
        submitted = Event.objects.filter(
            kind=EventKind.REQUEST_SUBMITTED, **{name: at for name, at in limits.items() if at}
        ).values_list("session_id", "number", "request_id")
        rows = (
            row
            for team, last in self._lasts.items()
            for row in submitted.filter(team_id=team, number__lte=last).iterator()
            if only is None or row[2] in only
        )
        return [request_id for _, _, request_id in sorted(rows) if request_id]

    def _stories(self, batch: list[UUID]) -> list[list[receipt.Event]]:
        """Each request's events, with only the content that names files."""
        events = Event.objects.filter(request_id__in=batch).order_by()
        values = Content.objects.filter(event__request_id__in=batch, name__in=NAMING_FILES)
        contents = defaultdict[int, dict[str, object]](dict)
        for number, name, value in values.values_list("event_id", "name", "value").iterator():
            contents[number][name] = json.loads(bytes(value))
        stories: dict[str, list[receipt.Event]] = {str(each): [] for each in batch}
        for number, team, body in sorted(events.values_list("number", "team_id", "body")):
            if self._may_have(number, team):
                event = receipt.Event(json.loads(bytes(body)), contents[number])
                stories[event.fields["request"]].append(event)
        return list(stories.values())

    def _add_request(self, events: Sequence[receipt.Event], *, is_listed: bool) -> None:
        team, number = events[0].fields["team"], events[0].number
        first, last = self._busy.get(team, (number, 0))
        self._busy[team] = min(first, number), max(last, closed_at(events))
        self.first = min(self.first, number)
        for event in events:
            is_shown = event.kind in reach.SHOWN or event in reach.unanswered_runs(events)
            part = Part.WHOLE if is_listed else Part.FILES if is_shown else Part.BARE
            self.parts[event.number] = part
        if is_listed:
            self.listed[team] += 1
            table.relied_on(events, self._relied_on.add)

    def _add_sessions(self, sessions: set[str]) -> None:
        # A condition on the request would have the database read every event that has none.
        events = Event.objects.filter(session_id__in=sessions).order_by()
        for number, team, request in events.values_list("number", "team_id", "request_id"):
            if request is None and self._may_have(number, team):
                self.parts[number] = Part.WHOLE

    def _may_have(self, number: int, team: int | None) -> bool:
        return number < len(self.parts) if team is None else number <= self._lasts.get(team, 0)

    def _mark(self, events: QuerySet[Event], part: Part) -> None:
        rows = events.filter(number__lt=len(self.parts)).order_by()
        for number in rows.values_list("number", flat=True).iterator():
            self.parts[number] = max(part, self.parts[number])


def _session_of(events: Sequence[receipt.Event]) -> str:
    return str(events[0].fields["session"])


def _named(
    stories: Iterable[Sequence[receipt.Event]],
    named_by: Callable[[Sequence[receipt.Event]], Iterable[str | None]],
) -> list[str]:
    return list(dict.fromkeys(filter(None, chain(*map(named_by, stories)))))


def _left_by(events: Sequence[receipt.Event]) -> Iterator[str | None]:
    for ended in receipt.of_kind(events, EventKind.EXECUTION_ENDED):
        yield ended.content.get("result", {}).get("manifest")
