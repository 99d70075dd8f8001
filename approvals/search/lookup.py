"""Turns what an auditor asks into a query of the index. Nothing typed is read as an operator."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from uuid import UUID

from django.db.models import Max, Min, Q, QuerySet

from approvals.models import SearchEntry, Status
from approvals.search import text_index
from approvals.search.documents import columns_for, searchable

BY_POLICY = "(policy)"
MAX_TERMS = 12
FEW = 200
REQUESTS_A_BATCH = 50
OUTCOMES = {"ran": "Ran, however it ended", "succeeded": "Succeeded", "failed": "Failed"} | {
    status.value: str(status.label) for status in Status if status is not Status.FINISHED
}
_RAN = (
    *("succeeded", "failed"),
    *(Status.TIMED_OUT, Status.OUT_OF_MEMORY, Status.STOPPED, Status.UNKNOWN),
)
_TERM = re.compile(r'(?<!\S)"([^"]+)"(?!\S)|(\S+)')
_HASH = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})", re.IGNORECASE)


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
        entries, key = self._entries()
        if before:
            entries = entries.filter(**{f"{key}__lt": before})
        return list(entries.order_by(f"-{key}")[:count])

    def batches(self) -> Iterator[list[UUID]]:
        """Every request that matches, oldest first."""
        entries, key = self._entries()
        rows, after = entries.order_by(key).values_list("number", "request_id"), 0
        while batch := list(rows.filter(**{f"{key}__gt": after})[:REQUESTS_A_BATCH]):
            yield [request_id for _, request_id in batch]
            after = batch[-1][0]

    def _entries(self) -> tuple[QuerySet[SearchEntry], str]:
        """Also the column to order by: the text index's own, so that a page stops it early."""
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
        key = "text__position" if wanted else "number"
        if wanted and len(few := entries.values_list("number", flat=True)[: FEW + 1]) <= FEW:
            # A common word would otherwise be followed through every request, to keep these few.
            entries = entries.filter(text__position__in=list(few))
        return self._in_period(entries.filter(text_index.holding(wanted)), key), key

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
        if self.outcome:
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

    def _in_period(self, entries: QuerySet[SearchEntry], key: str) -> QuerySet[SearchEntry]:
        limits = {"submitted_at__gte": self.since, "submitted_at__lte": self.until}
        if not (period := {name: limit for name, limit in limits.items() if limit}):
            return entries
        # Numbers are what both indexes can seek by.
        span = SearchEntry.objects.filter(**period).aggregate(low=Min("number"), high=Max("number"))
        if span["low"] is None:
            return entries.none()
        return entries.filter(**period, **{f"{key}__range": (span["low"], span["high"])})


def _as_id(text: str) -> UUID | None:
    try:
        return UUID(text) if text.count("-") == 4 else None
    except ValueError:
        return None
