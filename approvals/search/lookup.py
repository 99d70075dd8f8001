"""Turns what an auditor asks into a query of the index. Nothing typed is read as an operator."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from uuid import UUID

from django.db.models import Max, Min, Q, QuerySet

from approvals.models import HeldResult, SearchEntry, SearchText, Status
from approvals.models.answers import TAGS
from approvals.models.status import WITHHELD
from approvals.policy.findings import Category
from approvals.policy.results import Concern
from approvals.search import text_index
from approvals.search.documents import TEXT_COLUMNS, columns_for, searchable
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

    @property
    def filters(self) -> list[str]:
        return [each.name for each in fields(self)[1:] if getattr(self, each.name)]

    @property
    def terms(self) -> list[str]:
        """Words, and phrases in double quotes. A request must hold them all."""
        return [phrase or word for phrase, word in _TERM.findall(searchable(self.text))]

    def newest(self, count: int, before: int | None = None) -> list[SearchEntry]:
        return self._matches(before or PAST_THE_END).newest(count)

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
            return [([f"/{name}\t", f"\t{match[1]}"], ["files", "digests"])]
        return [([f"/{name}\t"], ["files"])]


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
        place: re.compile(pattern, re.IGNORECASE)
        for place in (TEXT_COLUMNS if search.terms else ("files", "digests"))
        if (pattern := "|".join(re.escape(word) for word in words if place in columns_for(word)))
    }
    if not wanted:
        return {}
    rows = SearchText.objects.filter(entry__in=numbers).values("entry", *wanted).iterator(4)
    return {row["entry"]: list(_found(wanted, row))[:PLACES_SHOWN] for row in rows}


def _found(wanted: Mapping[str, re.Pattern[str]], row: dict[str, str]) -> Iterator[Excerpt]:
    for place, pattern in wanted.items():
        if place == "title" or not (match := pattern.search(text := row[place])):
            continue
        before = text[max(0, match.start() - CONTEXT_LENGTH) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + CONTEXT_LENGTH].partition("\n")[0]
        if place == "digests" and "\t" in text[: match.start()]:
            name = row["files"].split("\n")[text.count("\t", 0, match.start()) - 1]
            place, before = "files", f"{name.rstrip()} {before.lstrip()}"
        if place == "files":
            before, after = before.removeprefix("/"), after.rstrip()
        yield Excerpt(place, before.lstrip(), match[0], after)
