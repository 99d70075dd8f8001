import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone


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
        """Each team's events, and those about the console as a whole.

        Apart, each is in order in its index. One query for all would sort the whole record.
        """
        # People who are in no team are the operator's business alone. So are datasets, or each team
        # would learn the names of the others'. A grant is its team's event.
        private = models.Q(kind__startswith="user.") | models.Q(kind__startswith="dataset.")
        shared = cls.objects.filter(team_id=None).exclude(private)
        return [*(cls.objects.filter(team_id=team_id) for team_id in team_ids), shared]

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
