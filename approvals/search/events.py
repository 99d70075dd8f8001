"""Finds events by team, kind and time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db import connection
from django.db.models import QuerySet

from approvals.models import Event

# As in the index `event_times_by_block`. A seek in each block spares a scan of the whole period.
BLOCK = 1024
_BLOCKS_OF_A_PERIOD = f"""
    WITH RECURSIVE blocks (block) AS (
        SELECT MIN(number) / {BLOCK} FROM approvals_event
        UNION ALL
        SELECT (SELECT MIN(number) FROM approvals_event WHERE number >= (block + 1) * {BLOCK})
            / {BLOCK}
        FROM blocks WHERE block IS NOT NULL
    )
    SELECT MIN(block), MAX(block) FROM blocks WHERE (
        SELECT MIN(at) FROM approvals_event WHERE number / {BLOCK} = block AND at >= %s
    ) <= %s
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
        limits: dict[str, object] = {"number__lt": before} if before else {}
        if self.since or self.until:
            period = (self.since or _EARLIEST, self.until or _LATEST)
            first, end = _span_of(period)
            limits = {"at__range": period, "number__range": (first, min(before or end, end) - 1)}
        parts = [Event.objects.all()] if self.team_ids is None else Event.of_teams(self.team_ids)
        parts = [part.filter(**limits) for part in parts]
        return [part.filter(kind=kind) for part in parts for kind in self.kinds] or parts

    def newest(self, count: int, before: int | None = None) -> list[int]:
        numbers: list[int] = []
        for part in self.parts(before):
            numbers += part.reverse().values_list("number", flat=True)[:count]
        return sorted(numbers, reverse=True)[:count]


def _span_of(period: tuple[datetime, datetime]) -> tuple[int, int]:
    """A range of numbers that holds the period's events, even if a clock was set back."""
    with connection.cursor() as cursor:
        times = [connection.ops.adapt_datetimefield_value(each) for each in period]
        cursor.execute(_BLOCKS_OF_A_PERIOD, times)
        first, last = cursor.fetchone()
    return (0, 0) if first is None else (first * BLOCK, (last + 1) * BLOCK)
