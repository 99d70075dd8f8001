from django.db import models
from django.utils import timezone

from approvals.models.requests import Request
from approvals.models.snapshots import Snapshot

TAGS = ("masked-values", "values-in-clear")


class Answer(models.Model):
    """All that the agent is given of a run. The API serves this row, and never the run's own."""

    request = models.OneToOneField(Request, models.PROTECT, related_name="answer")
    message = models.TextField(blank=True)
    output = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True)
    # What the session's workspace became. None if no change was kept.
    workspace = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")
    # By path, what a model is told in place of a name that holds a masked value.
    names = models.JSONField(default=dict)
    # The placeholders of the contact details that it gives in clear.
    contacts = models.JSONField(default=list)
    # By kind, how many different values it masks, and how many it gives in clear.
    masked = models.JSONField(default=dict)
    passed = models.JSONField(default=dict)
    struck_lines = models.PositiveIntegerField(default=0)
    struck_files = models.PositiveIntegerField(default=0)
    given_at = models.DateTimeField(default=timezone.now)

    @property
    def tags(self) -> list[str]:
        """What an auditor can search for, beside the findings."""
        return [tag for tag, counts in zip(TAGS, (self.masked, self.passed), strict=True) if counts]
