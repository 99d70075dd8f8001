"""All that the record tells of one file, for the requests of some teams and a period."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models.functions import Length

from approvals.db.bulk import batched
from approvals.errors import TooLarge
from approvals.models import Answer, Rehearsal, Session
from approvals.search import hints
from approvals.search.lineage import changes, onward, people, versions
from approvals.search.lineage.changes import Edit
from approvals.search.lineage.onward import Reader, Trail
from approvals.search.lineage.runs import runs_of
from approvals.search.lineage.sightings import (
    UNKNOWN,
    Use,
    confidential_among,
    later_cells,
    sightings_of,
)
from approvals.search.lineage.versions import Version
from approvals.search.lookup import Search

MOST_REQUESTS = 10_000


@dataclass
class Tally:
    """Of one version."""

    version: Version
    # One that had it, whose mask suits its name.
    session_id: UUID
    first: datetime
    last: datetime
    requests: int = 0
    opened: int = 0


@dataclass(frozen=True)
class Lead:
    """A run that read the file, or may have, before its rows are loaded."""

    request_id: UUID
    use: Use | None
    opened: Sequence[Version] = ()
    after: UUID | None = None


@dataclass(frozen=True)
class Told:
    """In the answers of the runs that opened it."""

    answers: int = 0
    characters: int = 0
    with_masks: int = 0
    with_values_in_clear: int = 0


class Lineage:
    def __init__(self, search: Search) -> None:
        """Read it inside `one_moment()`, so that an erasure cannot take a row halfway."""
        self.search = search
        entries = search.newest(MOST_REQUESTS + 1)
        self.spans = versions.matching(search.file, entries)
        if self.spans.is_cut:
            # With a version left out, a run that opened it would seem not to have.
            raise TooLarge(
                f"That matches more files than one page can follow: {versions.MOST_SPANS:,}, or "
                f"{versions.SPANS_A_SESSION:,} in one session. Give a more exact name or a hash, "
                "or choose a shorter period."
            )
        self.sightings, is_cut = sightings_of(entries[:MOST_REQUESTS], self.spans)
        self.is_cut = is_cut or len(entries) > MOST_REQUESTS
        self._session_ids = {each.entry.session_id for each in self.sightings}
        by_runs, runs_are_cut = changes.by_runs(self.sightings, self.spans)
        by_updates, updates_are_cut = changes.by_updates(self._session_ids, self.spans)
        self.edits: list[Edit] = sorted([*by_runs, *by_updates], key=lambda e: e.at, reverse=True)
        self.edits_are_cut = runs_are_cut or updates_are_cut
        self.looks, self.looks_are_cut = people.looks_at(self.sightings, self.spans)
        self.uses = Counter(each.use for each in self.sightings)

    @cached_property
    def tallies(self) -> list[Tally]:
        """By name, and the latest of each name first."""
        found: dict[Version, Tally] = {}
        for seen in self.sightings:
            at = seen.entry.submitted_at
            for version in seen.versions:
                if version not in found:
                    found[version] = Tally(version, seen.entry.session_id, at, at)
                tally = found[version]
                tally.first, tally.last = min(tally.first, at), max(tally.last, at)
                tally.requests += 1
                tally.opened += version in seen.opened
        newest = sorted(found.values(), key=lambda each: (each.last, each.first), reverse=True)
        return sorted(newest, key=lambda each: each.version.name)

    @cached_property
    def leads(self) -> list[Lead]:
        """Those that opened it, then those of which that is not known, then later cells."""
        readers = [each for each in self.sightings if each.may_have_read]
        readers.sort(key=lambda each: each.use in UNKNOWN)
        known = {each.request_id for each in readers}
        cells = later_cells(readers, 2 * MOST_REQUESTS)
        return [
            *(Lead(each.request_id, each.use, each.opened) for each in readers),
            *(Lead(cell, None, after=first) for cell, first in cells.items() if cell not in known),
        ]

    def trail_from(self, leads: Sequence[Lead]) -> Trail:
        """Its first readers are these, in order."""
        runs = runs_of([each.request_id for each in leads])
        first = [
            Reader(runs[each.request_id], each.use, None, each.after, each.use is Use.OPENED)
            for each in leads
        ]
        return onward.follow(first, self.search.team_ids, {each.request_id for each in self.leads})

    @cached_property
    def told(self) -> Told:
        rows: list[tuple[int, object, object]] = []
        for few in batched(each.entry.number for each in self.sightings if each.use is Use.OPENED):
            answers = Answer.objects.filter(request__search_entry__in=few)
            rows += answers.values_list(Length("output"), "masked", "passed")
        return Told(
            sum(bool(length) for length, _, _ in rows),
            sum(length for length, _, _ in rows),
            sum(bool(masked) for _, masked, _ in rows),
            sum(bool(passed) for _, _, passed in rows),
        )

    def outlines(self) -> Iterator[tuple[Session, str, str]]:
        """What agents were given in place of a confidential file, with its masked name."""
        for session in confidential_among(self._session_ids):
            own = self.spans.of(session.id)
            for name, outline in sorted(session.outlines.items()):
                if any(each.is_named(name) for each in own):
                    yield session, name, outline

    @cached_property
    def rehearsals(self) -> int:
        started = Rehearsal.objects.exclude(started_at=None)
        numbers = batched(each.entry.number for each in self.sightings)
        return sum(started.filter(request__search_entry__in=few).count() for few in numbers)

    @cached_property
    def erased(self) -> int:
        """Of these teams and this period, less those that had the file in a dataset."""
        counted = sum(each.entry.is_erased for each in self.sightings)
        return self.search.entries().filter(is_erased=True).count() - counted

    @property
    def hints(self) -> list[str]:
        """What a search for the name would say that it may have missed."""
        terms = self.search.terms
        return [*hints.about_words(terms), *hints.about_files(terms, self.search.entries())]
