from functools import cached_property

from django.db import models
from django.utils import timezone

from approvals.models.people import User
from approvals.models.requests import Request, Vote
from approvals.policy.results import Concern, Objection


class HeldResult(models.Model):
    """A run's result that the policy did not let through. An ordinary result has no such row."""

    request = models.OneToOneField(Request, models.PROTECT, related_name="held_result")
    digest = models.CharField(max_length=64)
    answer = models.CharField(max_length=16)
    stored_objections = models.JSONField()
    # The Draft of its answer. None if it was held before answers were recorded.
    draft = models.JSONField(null=True)
    # Whether the output waits too. It outlasts the objections, which can be erased.
    holds_output = models.BooleanField(db_default=False, default=False)
    held_at = models.DateTimeField(default=timezone.now)
    escalated_at = models.DateTimeField(null=True)
    # Set when it is discarded with no reviewer's decision.
    closed_at = models.DateTimeField(null=True)
    close_reason = models.TextField(blank=True)

    @cached_property
    def objections(self) -> list[Objection]:
        return [
            Objection(row["path"], Concern(row["concern"]), row["message"])
            for row in self.stored_objections
        ]

    @property
    def concerns(self) -> list[Concern]:
        return sorted({objection.concern for objection in self.objections})


class ReleaseDecision(Vote):
    """`approved` is Release, and its opposite is Discard."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="release_decisions")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    # Positions in the draft's lines, and in the execution's `strikable` changes.
    struck_lines = models.JSONField(default=list)
    struck_files = models.JSONField(default=list)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["request", "reviewer", "approved"], name="one_say_on_a_result"
            )
        ]
