import uuid
from collections.abc import Iterable
from functools import cached_property
from typing import Any, cast

from django.db import models
from django.utils import timezone

from approvals.models.people import User
from approvals.models.requests import Request, Verdict
from approvals.models.rules import SelfTest
from approvals.models.snapshots import Snapshot
from approvals.models.status import WITHHELD, Status
from sandbox.manifest import Change, ChangeKind, Entry, Kind


def written_by(changes: Iterable[Change]) -> list[Entry]:
    entries = (each.entry for each in changes if each.kind is not ChangeKind.DELETED)
    return [entry for entry in entries if entry.kind is Kind.FILE]


class Run(models.Model):
    """A revision's time in a sandbox, and what came of it."""

    request: Any
    verdict: Any

    runner_id = models.UUIDField(null=True)
    queued_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    # The latest output while it runs, masked. It is not part of the record.
    live_output = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True)
    output_sha256 = models.CharField(max_length=64, blank=True)
    notices = models.JSONField(default=list)
    # With a kernel: `is_complete` and `tables`, as in a CellResult.
    cell = models.JSONField(null=True)
    workspace = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")

    class Meta:
        abstract = True

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        return self.changes_in(self.workspace)

    def changes_in(self, workspace: Snapshot | None) -> tuple[Change, ...]:
        if workspace is None or workspace.id == self.verdict.workspace_id:
            return ()
        return workspace.manifest.changes_since(self.verdict.workspace.manifest)

    @cached_property
    def file_changes(self) -> list[Change]:
        return [change for change in self.changes if change.entry.kind is Kind.FILE]

    @property
    def written(self) -> list[Entry]:
        """The files that it made or changed."""
        return written_by(self.changes)

    @property
    def tables(self) -> list[dict[str, list[list[str]]]]:
        return list(self.cell["tables"]) if self.cell else []

    @property
    def seconds(self) -> float | None:
        if self.started_at and self.ended_at:
            return (self.ended_at - self.started_at).total_seconds()
        return None


class Execution(Run):
    """The one use of a request's approval. Its status is its request's."""

    request = models.OneToOneField(Request, models.PROTECT, related_name="execution")
    verdict = models.OneToOneField(Verdict, models.PROTECT, related_name="+")
    key = models.CharField(max_length=64)
    # Of the engine that ran it, which need not be the one that the reviewer was shown.
    self_test = models.ForeignKey(SelfTest, models.PROTECT, null=True, related_name="+")
    stopped_by = models.TextField(blank=True)
    # What its proxy saw, if it was granted hosts and its result was not lost.
    traffic = models.JSONField(default=dict)
    # The files that it opened: `files`, each with `path` and `sha256`, and `complete`. Null if
    # that is not known. Code can spell data out with it, so show it through `Mask.opened`.
    opened = models.JSONField(null=True)
    # How the run itself ended, if its result was held or dropped. Otherwise its status says so.
    ending = models.CharField(max_length=16, choices=Status, blank=True, db_default="")

    @property
    def is_kept(self) -> bool:
        """Whether its changes have reached the session's workspace, and so its agent."""
        return bool(self.ended_at) and self.request.status not in WITHHELD

    @property
    def kept_workspace(self) -> Snapshot | None:
        """It lacks the changes that a reviewer struck."""
        answer = getattr(self.request, "answer", None)
        if answer and answer.workspace_id != self.workspace_id:
            return cast(Snapshot | None, answer.workspace)
        return self.workspace if self.is_kept else None

    @property
    def kept_changes(self) -> tuple[Change, ...]:
        if self.workspace_id == self.verdict.workspace_id:
            return ()
        kept = self.kept_workspace
        return self.changes if kept is self.workspace else self.changes_in(kept)

    @cached_property
    def strikable(self) -> list[Change]:
        """Each file's change, then those of empty folders. Any other folder follows its files."""
        parents = {change.entry.path.rpartition("/")[0] for change in self.changes}
        folders = (each for each in self.changes if each.entry.kind is Kind.FOLDER)
        return [*self.file_changes, *(each for each in folders if each.entry.path not in parents)]


class MadeFile(models.Model):
    """A run left these bytes at this path, so an upload of the same is not the user's."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="+")
    # Of the token, the path and the content together.
    fingerprint = models.CharField(max_length=64, db_index=True)


class Rehearsal(Run):
    """A reviewer's trial in a throwaway sandbox. Nothing of it reaches the agent."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    request = models.ForeignKey(Request, models.PROTECT, related_name="rehearsals")
    verdict = models.ForeignKey(Verdict, models.PROTECT, related_name="rehearsals")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED, db_index=True)

    class Meta:
        ordering = ["queued_at"]
