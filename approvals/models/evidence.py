"""What has been signed, and what has been checked."""

from django.db import models
from django.utils import timezone


class Checkpoint(models.Model):
    """A signed head of the audit tree."""

    origin = models.TextField()
    size = models.PositiveBigIntegerField()
    note = models.TextField()
    signed_at = models.DateTimeField(default=timezone.now)
    # The kinds of destination that have it, and why another does not.
    sent_to = models.JSONField(default=list)
    delivery_problem = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]


class Verification(models.Model):
    """One run of verify. It is no event, so that checking a damaged record does not add to it."""

    verified_at = models.DateTimeField(default=timezone.now)
    # None if it found damage.
    events = models.PositiveBigIntegerField(null=True)

    class Meta:
        ordering = ["id"]
