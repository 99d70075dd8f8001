"""Finds the entries that pass some filters and hold some words, by whichever are the rarer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from approvals.models import SearchEntry
from approvals.search import text_index

FIRST_HITS = 60
READ_A_STEP = 80
# Reading a request's text costs about as much as following this many hits in the index.
HITS_A_READ = 16
REQUESTS_A_BATCH = 50


@dataclass(frozen=True)
class Matches:
    filtered: QuerySet[SearchEntry]
    wanted: Sequence[text_index.Wanted]
    # Both indexes can seek by number. These two are just outside the span.
    after: int
    before: int

    def newest(self, count: int) -> list[SearchEntry]:
        found: list[SearchEntry] = []
        for part in self._parts():
            found += part.reverse()[: count - len(found)]
            if len(found) == count:
                break
        return found

    def batches(self) -> Iterator[list[UUID]]:
        after = self.after
        while batch := list(
            self._between(after, self.before).values_list("number", "request_id")[:REQUESTS_A_BATCH]
        ):
            yield [request_id for _, request_id in batch]
            after = batch[-1][0]

    def _parts(self) -> Iterator[QuerySet[SearchEntry]]:
        """Every match once, the newest part first.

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

    def _between(self, after: int, before: int) -> QuerySet[SearchEntry]:
        # In FTS5's own order, so that a page stops it early.
        key = "text__position" if self._follows_text else "number"
        span = {f"{key}__gt": after, f"{key}__lt": before}
        return self.filtered.filter(text_index.holding(self.wanted), **span).order_by(key)
