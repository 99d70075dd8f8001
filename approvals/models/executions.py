import uuid
from functools import cached_property

from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.models.requests import Request, Verdict
from approvals.models.sessions import Snapshot
from approvals.store import TeamFiles
from sandbox.manifest import Change, Kind


class Runner(models.Model):
    """A process that runs executions, for as long as it renews its lease."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    renewed_at = models.DateTimeField(default=timezone.now)

    @classmethod
    def live(cls) -> models.QuerySet["Runner"]:
        return cls.objects.filter(renewed_at__gt=timezone.now() - limits.RUNNER_LEASE)


class Execution(models.Model):
    """The one use of a request's approval."""

    request = models.OneToOneField(Request, models.PROTECT, related_name="execution")
    verdict = models.OneToOneField(Verdict, models.PROTECT, related_name="+")
    key = models.CharField(max_length=64)
    runner_id = models.UUIDField(null=True)
    queued_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    stopped_by = models.TextField(blank=True)
    # The latest output while it runs. It is not part of the record.
    live_output = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True)
    output_sha256 = models.CharField(max_length=64, blank=True)
    notices = models.JSONField(default=list)
    workspace = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")

    @cached_property
    def output(self) -> str:
        if not self.output_sha256:
            return ""
        return TeamFiles(self.request.team_id).read(self.output_sha256).decode(errors="replace")

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        if self.workspace is None or self.workspace_id == self.verdict.workspace_id:
            return ()
        return self.workspace.manifest.changes_since(self.verdict.workspace.manifest)

    @cached_property
    def file_changes(self) -> list[Change]:
        return [change for change in self.changes if change.entry.kind is Kind.FILE]

    @property
    def seconds(self) -> float | None:
        if self.started_at and self.ended_at:
            return (self.ended_at - self.started_at).total_seconds()
        return None
