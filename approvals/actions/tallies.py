"""Puts a tally of each team's events on the record, from which a pack proves that it is whole."""

from collections.abc import Iterable

from django.utils import timezone

from approvals.actions.writing import writing
from approvals.audit import tallies
from approvals.audit.log import Entry, record
from approvals.audit.proofs import record_size
from approvals.db import locks
from approvals.models import Event, EventKind, Team
from mayrun_verify.packs.tallies import Tally

_DAY = len("2026-03-09")


def tally_daily() -> None:
    """An idle team gets one too, or its silence could not be told from a hidden day."""
    with locks.exclusive("tallying", wait=False) as is_ours:
        for team_id in list(Team.objects.values_list("id", flat=True)) if is_ours else ():
            since = tallies.of_team(team_id).last() or Event.objects.filter(team_id=team_id).first()
            if since and since.at.date() != timezone.now().date():
                _tally(team_id)


def tally(team_ids: Iterable[int]) -> dict[int, int]:
    """Gives the number of each team's new last tally."""
    with locks.exclusive("tallying"):
        return {team_id: _tally(team_id) for team_id in team_ids}


def _tally(team_id: int) -> int:
    """One for each day that has none, so that a pack of a period needs little from outside it."""
    last = tallies.of_team(team_id).last()
    running, read = Tally(last.fields["data"]["through"] if last else 0), record_size()
    day = ""
    for number, kind, at, leaf in tallies.counted(team_id, running.after, read):
        # Not the latest day so far, or a clock that was once ahead would join all days up to then.
        before, day = day, at[:_DAY]
        if running.events and day > before:
            with writing():
                _record(team_id, running, number - 1)
            running = Tally(number - 1)
        running.add(kind, at, leaf)
    with writing():
        through = record_size()
        for _, kind, at, leaf in tallies.counted(team_id, read, through):
            running.add(kind, at, leaf)
        return _record(team_id, running, through).number


def _record(team_id: int, running: Tally, through: int) -> Event:
    return record(Entry(kind=EventKind.TEAM_TALLIED, team=team_id, data=running.data(through)))
