from django.db import models

from approvals.models.events import Event
from approvals.models.people import Team, User
from approvals.models.requests import Decision
from approvals.models.sessions import Session
from approvals.models.tokens import Token


class StandingEnd(models.TextChoices):
    """Why one ended before its time. Each label follows its name."""

    REVOKED = "revoked", "was revoked"
    ROLE = "role", "ended with its reviewer's role"
    POLICY = "policy", "ended, because the policy no longer allows it"
    REJECTED = "rejected", "ended, because its code was rejected"
    ERASED = "erased", "ended, because its request was erased"


class StandingApproval(models.Model):
    """A reviewer's approval that also covers later requests, if they have no other terms."""

    decision = models.OneToOneField(Decision, models.PROTECT, related_name="standing")
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    token = models.ForeignKey(Token, models.PROTECT, related_name="+")
    # With none, it is for exactly that code, in any session of the token.
    session = models.ForeignKey(Session, models.PROTECT, null=True, related_name="+")
    # A salted hash of each term that the reviewer was shown. Erasure takes the salt.
    seals = models.JSONField()
    salt = models.CharField(max_length=64)
    expires_at = models.DateTimeField()
    granted_in = models.OneToOneField(Event, models.PROTECT, null=True, related_name="+")
    ended_at = models.DateTimeField(null=True)
    ended_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    end = models.CharField(max_length=16, blank=True)
    ended_in = models.OneToOneField(Event, models.PROTECT, null=True, related_name="+")

    class Meta:
        indexes = [
            models.Index(
                fields=["token", "expires_at"], condition=models.Q(ended_at=None), name="standing"
            )
        ]

    @property
    def fate(self) -> str:
        """For one that is no longer in force."""
        if self.end:
            return StandingEnd(self.end).label + (
                f" by {self.ended_by.name}" if self.ended_by else ""
            )
        if self.session and self.session.ended_at and self.session.ended_at < self.expires_at:
            return "ended with its session"
        revoked_at = self.token.revoked_at
        return "ended with its token" if revoked_at and revoked_at < self.expires_at else "expired"
