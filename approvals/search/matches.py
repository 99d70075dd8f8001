"""Finds the entries that pass some filters and hold some words, by whichever are the rarer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from django.db.models import QuerySet

from approvals.db.bulk import batched
from approvals.models import SearchEntry
from approvals.search import parts, text_index
from approvals.search.text_index import Wanted

FIRST_HITS = 60
READ_A_STEP = 80
# Reading a request's text costs about as much as following this many hits in the index.
HITS_A_READ = 16
# A word that is common in files or passages fills a page from among these few.
NEWEST_TRIED = 300
REQUESTS_A_BATCH = 50
REQUESTS_A_QUERY = 5_000


@dataclass(frozen=True)
class Matches:
    filtered: QuerySet[SearchEntry]
    wanted: Sequence[Wanted]
    # Both indexes can seek by number. These two are just outside the span.
    after: int
    before: int

    def newest(self, count: int) -> list[SearchEntry]:
        own, spread = parts.split(self.wanted)
        narrower = replace(self, wanted=own)
        return _first(count, narrower._also_holding(spread) if spread else narrower._in_turn())

    def batches(self) -> Iterator[list[UUID]]:
        own, spread = parts.split(self.wanted)
        narrower, after = replace(self, wanted=own), self.after
        while True:
            found = narrower._between(after, self.before, spread)
            rows = list(found.values_list("number", "request_id")[:REQUESTS_A_QUERY])
            yield from batched((request_id for _, request_id in rows), REQUESTS_A_BATCH)
            if len(rows) < REQUESTS_A_QUERY:
                return
            after = rows[-1][0]

    def _also_holding(self, spread: Sequence[Wanted]) -> Iterator[QuerySet[SearchEntry]]:
        """Like `_in_turn`. No index gives these words' requests in order, so all are gathered."""
        if tried := _first(NEWEST_TRIED, self._in_turn()):
            among = self._among([entry.number for entry in tried])
            yield among.filter(*(parts.holding(each, tried) for each in spread))
        if len(tried) == NEWEST_TRIED:
            yield self._between(self.after, tried[-1].number, spread)

    def _in_turn(self) -> Iterator[QuerySet[SearchEntry]]:
        """Every match once, the newest lot first.

        FTS5 cannot skip to the requests that a filter keeps. It would follow a common word through
        all the others, so such a word is looked for in the text of those few instead.
        """
        if not self._follows_text:
            yield self._between(self.after, self.before)
            return
        indexed, short = text_index.split(self.wanted)
        hits = text_index.newest_hits(indexed, self.after, self.before, FIRST_HITS)
        yield self._among(hits).filter(text_index.holding(short))
        if len(hits) < FIRST_HITS:
            return
        before, numbers_a_hit = hits[-1], (hits[0] - hits[-1] + 1) / FIRST_HITS
        kept = self.filtered.filter(number__gt=self.after).values_list("number", flat=True)
        while few := list(kept.filter(number__lt=before).order_by("-number")[:READ_A_STEP]):
            is_last = len(few) < READ_A_STEP
            if not is_last and before - few[-1] < READ_A_STEP * HITS_A_READ * numbers_a_hit:
                yield self._between(self.after, before)
                return
            yield self._among(few).filter(text_index.holding(short), text_index.as_read(indexed))
            if is_last:
                return
            before = few[-1]

    @property
    def _follows_text(self) -> bool:
        return bool(self.wanted) and text_index.is_fts()

    def _among(self, numbers: list[int]) -> QuerySet[SearchEntry]:
        return self.filtered.filter(number__in=numbers).order_by("number")

    def _between(
        self, after: int, before: int, spread: Sequence[Wanted] = ()
    ) -> QuerySet[SearchEntry]:
        if spread:
            found = self.filtered.filter(number__gt=after, number__lt=before).order_by("number")
            return found.filter(*map(parts.holding, (*self.wanted, *spread)))
        # In FTS5's own order, so that a page stops it early.
        key = "text__position" if self._follows_text else "number"
        span = {f"{key}__gt": after, f"{key}__lt": before}
        return self.filtered.filter(text_index.holding(self.wanted), **span).order_by(key)


def _first(count: int, lots: Iterator[QuerySet[SearchEntry]]) -> list[SearchEntry]:
    found: list[SearchEntry] = []
    for lot in lots:
        found += lot.reverse()[: count - len(found)]
        if len(found) == count:
            break
    return found
