"""Finds events by team, kind and time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby

from django.db import connection
from django.db.models import Q, QuerySet

from approvals.models import Event

# As in the index `event_times_by_block`. A seek in each block spares a scan of the whole period.
BLOCK = 1024
_BLOCKS = f"""
    WITH RECURSIVE blocks (block) AS (
        SELECT MIN(number) / {BLOCK} FROM approvals_event
        UNION ALL
        SELECT (SELECT MIN(number) FROM approvals_event WHERE number >= (block + 1) * {BLOCK})
            / {BLOCK}
        FROM blocks WHERE block IS NOT NULL
    )
"""
_TIMES = f"FROM approvals_event WHERE number / {BLOCK} = block"
# Each block that has an event of the period, and whether it has no other.
_BLOCKS_OF_A_PERIOD = f"""
    {_BLOCKS} SELECT block, (SELECT MIN(at) {_TIMES}) >= %s AND (SELECT MAX(at) {_TIMES}) <= %s
    FROM blocks WHERE (SELECT MIN(at) {_TIMES} AND at >= %s) <= %s ORDER BY block
"""
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class EventSearch:
    """Those of the teams, and those about the whole console. With no teams given, every team's."""

    team_ids: Sequence[int] | None
    kinds: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None

    @property
    def filters(self) -> list[str]:
        asked = {"kind": self.kinds, "since": self.since, "until": self.until}
        return [name for name, value in asked.items() if value]

    def parts(self, before: int | None = None) -> list[QuerySet[Event]]:
        """Each is in order in an index, so that reading a page of it stops early."""
        if not (self.since or self.until):
            return self._parts(**({"number__lt": before} if before else {}))
        first, end = _span_of([block for block, _ in self._blocks()])
        return self._in_period(first, min(before or end, end))

    def newest(self, count: int, before: int | None = None) -> list[int]:
        numbers: list[int] = []
        for part in self.parts(before):
            numbers += part.reverse().values_list("number", flat=True)[:count]
        return sorted(numbers, reverse=True)[:count]

    def total(self, at_most: int | None = None) -> int:
        """With `at_most` it stops there."""
        if at_most is not None:
            return len(self.newest(at_most))
        of_any_kind = replace(self, kinds=())
        parts = of_any_kind._stretches() if self.since or self.until else of_any_kind._parts()
        kinds = Q(kind__in=self.kinds) if self.kinds else Q()
        return sum(part.filter(kinds).count() for part in parts)

    def _stretches(self) -> Iterator[QuerySet[Event]]:
        """Only at the ends of a period must events be read. Between them, an index can count."""
        runs = groupby(enumerate(self._blocks()), lambda each: (each[1][0] - each[0], each[1][1]))
        for (_, is_within), run in runs:
            first, end = _span_of([block for _, (block, _) in run])
            if is_within:
                yield from self._parts(number__range=(first, end - 1))
            else:
                yield from self._in_period(first, end)

    @property
    def _period(self) -> tuple[datetime, datetime]:
        return self.since or _EARLIEST, self.until or _LATEST

    def _parts(self, **limits: object) -> list[QuerySet[Event]]:
        parts = [Event.objects.all()] if self.team_ids is None else Event.of_teams(self.team_ids)
        parts = [part.filter(**limits) for part in parts]
        return [part.filter(kind=kind) for part in parts for kind in self.kinds] or parts

    def _in_period(self, first: int, end: int) -> list[QuerySet[Event]]:
        return self._parts(at__range=self._period, number__range=(first, end - 1))

    def _blocks(self) -> list[tuple[int, bool]]:
        """They hold the period's events, even if a clock was set back."""
        with connection.cursor() as cursor:
            times = [connection.ops.adapt_datetimefield_value(each) for each in self._period]
            cursor.execute(_BLOCKS_OF_A_PERIOD, times * 2)
            return list(cursor.fetchall())


def _span_of(blocks: Sequence[int]) -> tuple[int, int]:
    """Their first number, and the one after their last."""
    return (blocks[0] * BLOCK, (blocks[-1] + 1) * BLOCK) if blocks else (0, 0)
