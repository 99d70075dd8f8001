import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import Any

from django.db import models
from django.utils import timezone

from approvals.models.event_kinds import EventKind

# The team's events that give and take back each thing, and the events of no team that follow it.
_GRANTS = {
    "profile": (
        EventKind.PROFILE_ALLOWED,
        EventKind.PROFILE_DISALLOWED,
        (EventKind.PROFILE_DEFINED, EventKind.PROFILE_SELF_TESTED),
    ),
    "dataset": (
        EventKind.DATASET_GRANTED,
        EventKind.DATASET_REVOKED,
        (
            EventKind.DATASET_VERSION_ADDED,
            EventKind.DATASET_MARKED,
            EventKind.DATASET_UNMARKED,
            EventKind.DATASET_PRUNED,
        ),
    ),
}
# SQLite refuses an expression of more than 1,000 terms.
_RANGES_A_QUERY = 200
_NO_END = 2**62


class Event(models.Model):
    """One leaf of the audit tree. Database triggers refuse to change or delete it."""

    number = models.PositiveBigIntegerField(primary_key=True)
    body = models.BinaryField()
    # This leaf's hash, then the root of each subtree that it completes.
    hashes = models.BinaryField()
    # Copies of the body's fields, for look-ups.
    kind = models.CharField(max_length=40)
    at = models.DateTimeField()
    team_id = models.BigIntegerField(null=True, db_index=True)
    session_id = models.UUIDField(null=True, db_index=True)
    request_id = models.UUIDField(null=True, db_index=True)

    class Meta:
        ordering = ["number"]
        indexes = [
            models.Index(fields=["kind", "number"], name="event_kinds"),
            models.Index(fields=["team_id", "number"], name="events_of_a_team"),
            models.Index(fields=["team_id", "kind", "number"], name="event_kinds_of_a_team"),
            models.Index(fields=["at", "number"], name="event_times"),
        ]

    @classmethod
    def of_teams(cls, team_ids: Iterable[int]) -> list[models.QuerySet["Event"]]:
        """Each team's events, those about the console, and those about what the teams were granted.

        Apart, each is in order in its index. One query for all would sort the whole record.
        A follower fixes its last number first, since this reads the grants as they are now.
        """
        team_ids = list(team_ids)
        # People who are in no team are the operator's business alone. Profiles and datasets belong
        # to no team either, and each team would learn the names and hosts of the others'.
        private = models.Q(kind__startswith="user.")
        for noun in _GRANTS:
            private |= models.Q(kind__startswith=f"{noun}.")
        return [
            *(cls.objects.filter(team_id=team_id) for team_id in team_ids),
            cls.objects.filter(team_id=None).exclude(private),
            *cls.of_granted(team_ids),
        ]

    @classmethod
    def of_granted(cls, team_ids: Sequence[int]) -> list[models.QuerySet["Event"]]:
        """What happened to profiles and datasets while one of the teams might use them.

        For a profile that begins with the definition that was in force when it was allowed.
        """
        parts: list[models.QuerySet[Event]] = []
        for noun, (_, _, kinds) in _GRANTS.items():
            wanted = [
                models.Q(contents__value=name, number__range=numbers)
                for name, ranges in _granted(noun, team_ids).items()
                for numbers in ranges
            ]
            for start in range(0, len(wanted), _RANGES_A_QUERY):
                named = reduce(or_, wanted[start : start + _RANGES_A_QUERY])
                teamless = cls.objects.filter(team_id=None, kind__in=kinds)
                parts.append(teamless.filter(named, contents__name="name"))
        return parts

    @cached_property
    def fields(self) -> dict[str, Any]:
        return dict(json.loads(bytes(self.body)))

    @cached_property
    def content(self) -> dict[str, Any]:
        return {row.name: json.loads(bytes(row.value)) for row in self.contents.all()}


class Content(models.Model):
    """A value that an event commits to. The event's proof does not depend on this row."""

    event = models.ForeignKey(Event, models.PROTECT, related_name="contents", db_index=False)
    name = models.CharField(max_length=40)
    salt = models.BinaryField()
    value = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event", "name"], name="content_names")]


def _granted(noun: str, team_ids: Sequence[int]) -> dict[bytes, list[tuple[int, int]]]:
    """By stored name, the ranges of event numbers in which any of the teams had it."""
    given, taken_back, _ = _GRANTS[noun]
    holders: dict[bytes, set[int | None]] = defaultdict(set)
    ranges: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
    defined: dict[bytes, int] = {}
    events = _named(team_id__in=team_ids, kind__in=(given, taken_back))
    if noun == "profile":
        events += _named(kind=EventKind.PROFILE_DEFINED)
    for number, kind, team_id, name in sorted(events):
        if kind == given:
            if not holders[name]:
                start = defined.get(name, number)
                # No two ranges overlap, or an event could be in two parts.
                if ranges[name] and start <= ranges[name][-1][1]:
                    start = ranges[name].pop()[0]
                ranges[name].append((start, _NO_END))
            holders[name].add(team_id)
        elif kind != taken_back:
            defined[name] = number
        elif team_id in holders[name]:
            holders[name].remove(team_id)
            if not holders[name]:
                ranges[name][-1] = ranges[name][-1][0], number
    return ranges


def _named(**filters: object) -> list[tuple[int, str, int | None, bytes]]:
    events = Event.objects.filter(contents__name="name", **filters).order_by()
    rows = events.values_list("number", "kind", "team_id", "contents__value")
    return [(number, kind, team_id, bytes(name)) for number, kind, team_id, name in rows]


class Checkpoint(models.Model):
    """A signed head of the audit tree."""

    origin = models.TextField()
    size = models.PositiveBigIntegerField()
    note = models.TextField()
    signed_at = models.DateTimeField(default=timezone.now)
    # The kinds of destination that have it, and why another does not.
    sent_to = models.JSONField(default=list)
    delivery_problem = models.TextField(blank=True)
    # An RFC 3161 authority's response for the note, the time in it, and why there is none yet.
    stamp = models.BinaryField(null=True)
    stamped_at = models.DateTimeField(null=True)
    stamp_problem = models.TextField(blank=True, default="")

    class Meta:
        ordering = ["id"]


class Verification(models.Model):
    """One run of verify. It is no event, so that checking a damaged record does not add to it."""

    verified_at = models.DateTimeField(default=timezone.now)
    # None if it found damage.
    events = models.PositiveBigIntegerField(null=True)

    class Meta:
        ordering = ["id"]
