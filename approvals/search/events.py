"""Finds events by team, kind and time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max, Min, QuerySet

from approvals.models import Event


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

    def parts(self) -> list[QuerySet[Event]]:
        """Each is in order in an index, so that reading a page of it stops early."""
        parts = [Event.objects.all()] if self.team_ids is None else Event.of_teams(self.team_ids)
        if self.kinds:
            parts = [part.filter(kind=kind) for part in parts for kind in self.kinds]
        limits = {"at__gte": self.since, "at__lte": self.until}
        if not (period := {name: limit for name, limit in limits.items() if limit}):
            return parts
        span = Event.objects.filter(**period).aggregate(low=Min("number"), high=Max("number"))
        if span["low"] is None:
            return []
        return [part.filter(**period, number__range=(span["low"], span["high"])) for part in parts]

    def newest(self, count: int, before: int | None = None) -> list[int]:
        numbers: list[int] = []
        for part in self.parts():
            found = part.filter(number__lt=before) if before else part
            numbers += found.reverse().values_list("number", flat=True)[:count]
        return sorted(numbers, reverse=True)[:count]
