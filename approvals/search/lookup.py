"""Turns what an auditor asks into a query of the index. Nothing typed is read as an operator."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from itertools import repeat
from uuid import UUID

from django.db.models import Max, Min, Q, QuerySet

from approvals.models import HeldResult, SearchEntry, SearchText, Status
from approvals.models.answers import TAGS
from approvals.models.search import SearchPassage
from approvals.models.status import WITHHELD
from approvals.policy.findings import Category
from approvals.policy.results import Concern
from approvals.search import parts, text_index
from approvals.search.documents import (
    FILE_COLUMNS,
    LONG_COLUMNS,
    TEXT_COLUMNS,
    columns_for,
    searchable,
)
from approvals.search.matches import Matches

BY_POLICY = "(policy)"
MAX_TERMS = 12
PAST_THE_END = 2**62
FINDINGS = tuple(dict.fromkeys(map(str, (*Category, *Concern, *TAGS))))
OUTCOMES = {
    **{"ran": "Ran, however it ended", "succeeded": "Succeeded", "failed": "Failed"},
    **{status.value: str(status.label) for status in Status if status is not Status.FINISHED},
    "released": "Released",
}
_ENDED = (
    *("succeeded", "failed"),
    *(Status.TIMED_OUT, Status.OUT_OF_MEMORY, Status.STOPPED, Status.UNKNOWN),
)
_RAN = (*_ENDED, *WITHHELD)
_TERM = re.compile(r'(?<!\S)"([^"]+)"(?!\S)|(\S+)')
_HASH = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})", re.IGNORECASE)
CONTEXT_LENGTH = 50
PLACES_SHOWN = 2
_PLACES = (*LONG_COLUMNS, "files", "digests")


@dataclass(frozen=True, kw_only=True)
class Search:
    team_ids: Sequence[int]
    text: str = ""
    file: str = ""
    session: str = ""
    since: datetime | None = None
    until: datetime | None = None
    agent: str = ""
    reviewer: str = ""
    outcome: str = ""
    finding: str = ""
    # Only runs that opened `file`.
    opened: bool = False

    @property
    def filters(self) -> list[str]:
        return [each.name for each in fields(self)[1:] if getattr(self, each.name)]

    @property
    def terms(self) -> list[str]:
        """Words, and phrases in double quotes. A request must hold them all."""
        return [phrase or word for phrase, word in _TERM.findall(searchable(self.text))]

    def newest(self, count: int, before: int | None = None) -> list[SearchEntry]:
        return self._matches(before or PAST_THE_END).newest(count)

    def total(self, at_most: int | None = None) -> int:
        count = sum(map(len, self.batches()))
        return min(count, at_most or count)

    @property
    def hints(self) -> list[str]:
        """Sentences on how the search was read, and on what it could not look in."""
        return []

    def batches(self) -> Iterator[list[UUID]]:
        """Every request that matches, oldest first."""
        return self._matches(PAST_THE_END).batches()

    def _matches(self, before: int) -> Matches:
        entries, wanted = self._by_facets(), self._wanted_file()
        for term in self.terms:
            # Any other id, such as a customer's, is text to look for.
            if (found := _as_id(term)) and (named := self._named_by(found)):
                entries = entries.filter(number__in=named)
            else:
                wanted.append(([term], columns_for(term)))
        if found := _as_id(self.session):
            entries = entries.filter(session_id=found)
        elif self.session:
            wanted.append(([searchable(self.session)], ["title"]))
        limits = {"submitted_at__gte": self.since, "submitted_at__lte": self.until}
        if not (period := {name: limit for name, limit in limits.items() if limit}):
            return Matches(entries, wanted, 0, before)
        span = SearchEntry.objects.filter(**period).aggregate(
            first=Min("number", default=1), last=Max("number", default=0)
        )
        before = min(before, span["last"] + 1)
        return Matches(entries.filter(**period), wanted, span["first"] - 1, before)

    def _named_by(self, found: UUID) -> list[int]:
        named = SearchEntry.objects.filter(Q(request_id=found) | Q(session_id=found))
        return list(named.filter(team_id__in=self.team_ids).values_list("number", flat=True))

    def _by_facets(self) -> QuerySet[SearchEntry]:
        entries = SearchEntry.objects.filter(team_id__in=self.team_ids)
        if self.agent:
            entries = entries.filter(agent=self.agent)
        if self.reviewer == BY_POLICY:
            entries = entries.filter(verdict__in=["allow", "deny"], reviewers="")
        elif self.reviewer:
            entries = entries.filter(reviewers__contains=f" {self.reviewer} ")
        if self.outcome == "released":
            # A released result takes the status of its run's ending.
            held = HeldResult.objects.values("request")
            entries = entries.filter(outcome__in=_ENDED, request__in=held)
        elif self.outcome:
            entries = entries.filter(outcome__in=_RAN if self.outcome == "ran" else [self.outcome])
        if self.finding:
            entries = entries.filter(findings__contains=f" {self.finding} ")
        return entries

    def _wanted_file(self) -> list[text_index.Wanted]:
        if not self.file:
            return []
        name = " ".join(searchable(self.file).split()).removeprefix("./").removeprefix("/")
        if match := _HASH.fullmatch(name):
            return [([f"/{name}\t", f"\t{match[1]}"], FILE_COLUMNS)]
        return [([f"/{name}\t"], ["name"])]


def _as_id(text: str) -> UUID | None:
    try:
        return UUID(text) if text.count("-") == 4 else None
    except ValueError:
        return None


@dataclass(frozen=True)
class Excerpt:
    place: str
    before: str
    match: str
    after: str


def excerpts(search: Search, numbers: Sequence[int]) -> dict[int, list[Excerpt]]:
    words = list(filter(None, [*search.terms, searchable(search.file).removeprefix("sha256:")]))
    wanted = {
        column: asked
        for column in (*(TEXT_COLUMNS if search.terms else ()), *FILE_COLUMNS)
        if column != "title" and (asked := [w for w in words if column in columns_for(w)])
    }
    found: dict[int, dict[str, Excerpt]] = {number: {} for number in numbers}
    for number, column, text in _texts_to_quote(wanted, numbers):
        place = "files" if column in FILE_COLUMNS else column
        pattern = "|".join(map(re.escape, wanted[column]))
        start = text.index("\t") if column == "sha256" else 0
        if place not in found[number] and (match := re.compile(pattern, re.I).search(text, start)):
            found[number][place] = _around(match, place)
    return {
        number: [own[place] for place in _PLACES if place in own][:PLACES_SHOWN]
        for number, own in found.items()
    }


def _texts_to_quote(
    wanted: Mapping[str, list[str]], numbers: Sequence[int]
) -> Iterator[tuple[int, str, str]]:
    """Each with its entry's number and its column. A hash comes after its file's name."""
    if columns := [name for name in wanted if name in TEXT_COLUMNS]:
        rows = SearchText.objects.filter(entry__in=numbers).values_list("entry", *columns)
        for number, *texts in rows.iterator(4):
            yield from zip(repeat(number), columns, texts, strict=False)
        passages = SearchPassage.objects.filter(entry_number__in=numbers).order_by("start")
        passages = passages.filter(text_index.containing((wanted["code"], ["text"])))
        yield from passages.values_list("entry_number", "place", "text").iterator(4)
    for column in (name for name in FILE_COLUMNS if name in wanted):
        for number, file in parts.a_file_of_each(numbers, (wanted[column], [column])):
            yield number, column, file.name if column == "name" else file.name + file.sha256


def _around(match: re.Match[str], place: str) -> Excerpt:
    before, after = match.string[: match.start()], match.string[match.end() :]
    if place == "files" and "\t\t" in before:
        return Excerpt(place, before.replace("\t\t", " ").removeprefix("/"), match[0], after)
    before = before[-CONTEXT_LENGTH:].rpartition("\n")[2]
    after = after[:CONTEXT_LENGTH].partition("\n")[0]
    if place == "files":
        before, after = before.removeprefix("/"), after.rstrip()
    return Excerpt(place, before.lstrip(), match[0], after)
