"""Finds the entries that pass some filters and hold some words, by whichever are the rarer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from uuid import UUID

from django.db.models import QuerySet

from approvals.db.bulk import batched
from approvals.models import SearchEntry
from approvals.search import text_index
from approvals.search.parts import Among, Condition, Holding
from approvals.search.text_index import Wanted

FIRST_HITS = 60
READ_A_STEP = 80
# Reading a request's text costs about as much as following this many hits in the index.
HITS_A_READ = 16
# A word that is common in files or passages fills a page from among these few.
NEWEST_TRIED = 300
# More are tried while it seems that this many would do. After that, all matches are gathered.
MOST_TRIED = 12_000
REQUESTS_A_BATCH = 50
REQUESTS_A_QUERY = 5_000


@dataclass(frozen=True)
class Matches:
    filtered: QuerySet[SearchEntry]
    # Words that can be only in a request's own row.
    wanted: Sequence[Wanted] = ()
    # All else. No index gives their requests in order.
    conditions: Sequence[Condition] = ()
    # Both indexes can seek by number. These two are just outside the span.
    after: int = 0
    before: int = 2**62

    def newest(self, count: int) -> list[SearchEntry]:
        found: list[SearchEntry] = []
        for lot in self._lots(count, found.__len__):
            found += lot.reverse()[: count - len(found)]
            if len(found) == count:
                break
        return found

    def count(self, at_most: int | None = None) -> int:
        if at_most is None:
            return self._all_between(self.after, self.before).count()
        counts: list[int] = []
        for lot in self._lots(at_most, partial(sum, counts)):
            counts.append(lot.reverse().values("number")[: at_most - sum(counts)].count())
            if sum(counts) == at_most:
                break
        return sum(counts)

    def batches(self) -> Iterator[list[UUID]]:
        after = self.after
        while True:
            found = self._all_between(after, self.before)
            rows = list(found.values_list("number", "request_id")[:REQUESTS_A_QUERY])
            yield from batched((request_id for _, request_id in rows), REQUESTS_A_BATCH)
            if len(rows) < REQUESTS_A_QUERY:
                return
            after = rows[-1][0]

    def _lots(self, wanted: int, found: Callable[[], int]) -> Iterator[QuerySet[SearchEntry]]:
        """Every match once, the newest lot first. `found` tells how many the lots had so far."""
        if not self.conditions:
            yield from self._in_turn()
            return
        before, tried, size = self.before, 0, NEWEST_TRIED
        while tried + size <= MOST_TRIED:
            if numbers := replace(self, before=before)._newest_candidates(size):
                among = Among.these(numbers)
                lot = self.filtered.filter(among.has("number")).order_by("number")
                yield lot.filter(*(each(among) for each in self.conditions))
            if len(numbers) < size:
                return
            before, tried = numbers[-1], tried + size
            if not found():
                break
            size = max(NEWEST_TRIED, (wanted - found()) * tried // found() * 5 // 4)
        yield self._all_between(self.after, before)

    def _newest_candidates(self, count: int) -> list[int]:
        numbers: list[int] = []
        for lot in self._in_turn():
            numbers += lot.reverse().values_list("number", flat=True)[: count - len(numbers)]
            if len(numbers) == count:
                break
        return numbers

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

    def _all_between(self, after: int, before: int) -> QuerySet[SearchEntry]:
        if not self.conditions:
            return self._between(after, before)
        own: list[Condition] = [Holding(each, in_text_only=True) for each in self.wanted]
        found = self.filtered.filter(number__gt=after, number__lt=before).order_by("number")
        return found.filter(
            *(each(Among(after + 1, before - 1)) for each in (*own, *self.conditions))
        )

    def _between(self, after: int, before: int) -> QuerySet[SearchEntry]:
        # In FTS5's own order, so that a page stops it early.
        key = "text__position" if self._follows_text else "number"
        span = {f"{key}__gt": after, f"{key}__lt": before}
        return self.filtered.filter(text_index.holding(self.wanted), **span).order_by(key)
