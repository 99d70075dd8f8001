import uuid

from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.db.encryption import unseal
from approvals.models.people import Team
from approvals.models.requests import Request


class Destination(models.Model):
    """Where a team's notifications go."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="destinations")
    name = models.CharField(max_length=limits.NAME_LENGTH)
    # It may hold a password, so it is sealed, and never shown or recorded.
    url = models.TextField()
    # Set for a signed webhook, and sealed too.
    secret = models.TextField(blank=True)
    # The name of the token whose agent it calls back. Blank if it is for reviewers.
    agent = models.CharField(max_length=limits.NAME_LENGTH, blank=True, db_default="", default="")
    escalations_only = models.BooleanField(default=False)
    last_error = models.TextField(blank=True)
    last_tried_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="destination_names")]

    @property
    def plain_url(self) -> str:
        return unseal(self.url)

    @property
    def plain_secret(self) -> str:
        return unseal(self.secret)


class Delivery(models.Model):
    """A notification that is still to be sent. It holds no text: that is made when it goes."""

    class Kind(models.TextChoices):
        WAITING = "request.waiting"
        ESCALATED = "request.escalated"
        HANDED_OVER = "request.handed_over"
        READY = "request.ready"
        TEST = "test"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    destination = models.ForeignKey(Destination, models.CASCADE, related_name="deliveries")
    request = models.ForeignKey(Request, models.PROTECT, null=True, related_name="+")
    kind = models.CharField(max_length=32, choices=Kind)
    failures = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
