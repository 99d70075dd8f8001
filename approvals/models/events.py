import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db import models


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

    @classmethod
    def of_teams(cls, team_ids: Iterable[int]) -> models.QuerySet["Event"]:
        """The teams' own events, and those about the console as a whole."""
        return cls.objects.filter(models.Q(team_id__in=team_ids) | models.Q(team_id=None))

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
