"""Reads a team's tallies and the events that they count, and checks one against the other."""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from approvals.audit.checks import Damage
from approvals.audit.log import timestamp
from approvals.models import Event, EventKind, Team
from mayrun_verify.packs.tallies import Tally
from mayrun_verify.tree import HASH_BYTES

EVENTS_A_BATCH = 2000


def of_team(team_id: int) -> QuerySet[Event]:
    return Event.objects.filter(team_id=team_id, kind=EventKind.TEAM_TALLIED)


def fields_of(team_id: int, last: int) -> list[dict[str, Any]]:
    bodies = of_team(team_id).filter(number__lte=last).values_list("body", flat=True)
    return [json.loads(bytes(body)) for body in bodies]


def counted(team_id: int, after: int, through: int) -> Iterator[tuple[int, str, str, bytes]]:
    """The number, kind, time and leaf hash of each event."""
    events = Event.objects.filter(team_id=team_id, number__lte=through)
    rows = events.values_list("number", "kind", "at", "hashes")
    while batch := list(rows.filter(number__gt=after)[:EVENTS_A_BATCH]):
        for number, kind, at, hashes in batch:
            yield number, kind, timestamp(at), bytes(hashes[:HASH_BYTES])
        after = batch[-1][0]


def check_all() -> None:
    """A pack takes a tally's word for what it does not hold, so here each is counted again."""
    for team_id in Team.objects.values_list("id", flat=True):
        through = 0
        for event in of_team(team_id).iterator():
            tally, through = Tally(through), event.fields["data"]["through"]
            for _, kind, at, leaf in counted(team_id, tally.after, through):
                tally.add(kind, at, leaf)
            if through >= event.number or tally.data(through) != event.fields["data"]:
                raise Damage(f"The tally in event {event.number} is not that of its team's events.")
