import secrets
import uuid
from dataclasses import replace
from datetime import datetime

from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.db.prepared import Prepared, a_uuid
from approvals.digests import Pinned
from approvals.errors import Unavailable
from approvals.files.store import TeamFiles
from approvals.models.people import Team, User
from approvals.models.snapshots import Snapshot
from approvals.models.status import OPEN
from approvals.models.tokens import Token
from approvals.policy.findings import Workspace
from sandbox.manifest import Entry, Manifest, Owner


class KernelLoss(models.TextChoices):
    """Why a kernel's state is gone. Each label follows the word "because"."""

    IDLE = "idle", "it was idle for too long"
    CROWDED_OUT = "crowded_out", "its place was needed for another session"
    SANDBOX = "sandbox", "its sandbox was lost"
    RUNNER = "runner", "the runner that held it stopped"
    RUN = "run", "it did not outlast a run"
    PROFILE = "profile", "its sandbox profile was changed"
    DISCARDED = "discarded", "a confidential result was discarded"


def new_mask_key() -> str:
    return secrets.token_hex(16)


class Session(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    team = models.ForeignKey(Team, models.PROTECT, related_name="sessions")
    token = models.ForeignKey(Token, models.PROTECT, related_name="sessions")
    # The agent's own name for it. None once it is erased.
    key = models.CharField(max_length=limits.KEY_LENGTH, null=True)  # noqa: DJ001
    # It outlives the process that opened it, and its requests are durable.
    is_keyed = models.BooleanField(default=False, db_default=False)
    title = models.TextField()
    on_behalf_of = models.TextField(blank=True)
    profile_name = models.CharField(max_length=limits.NAME_LENGTH)
    timeout = models.PositiveIntegerField()
    # Whether changes go back to a folder of the user's. None if the client did not say.
    has_work_dir = models.BooleanField(null=True)
    # Names and globs of the uploads that the task is meant to change.
    writable = models.JSONField(default=list)
    # Names and globs of the uploads that its agent marked confidential.
    confidential = models.JSONField(default=list)
    # The name and version of each dataset that its code can read. They never change.
    datasets = models.JSONField(default=list, db_default=[])
    # Only if it is keyed: the names and globs that any of its processes has kept behind.
    exclude = models.JSONField(default=list, db_default=[])
    # By masked name, what the agent is told of each upload that it or the policy marked.
    outlines = models.JSONField(default=dict)
    # Placeholders are made with it. It never leaves the console.
    mask_key = models.CharField(max_length=32, default=new_mask_key)
    # Pinned when the first request gets its turn.
    image_id = models.TextField(blank=True)
    # The runner that has its sandbox.
    runner_id = models.UUIDField(null=True)
    # Its kernel, if it has one, the cells that have run there, and any loss yet to be told.
    kernel_id = models.UUIDField(default=uuid.uuid4)
    kernel_cells = models.PositiveIntegerField(default=0)
    kernel_loss = models.CharField(max_length=16, blank=True)
    inputs = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")
    workspace = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    runs = models.PositiveIntegerField(default=0)
    file_operations = models.PositiveIntegerField(default=0, db_default=0)
    failures_in_a_row = models.PositiveIntegerField(default=0)
    opened_at = models.DateTimeField(default=timezone.now)
    # When a request last came or ended.
    active_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    end_reason = models.TextField(blank=True)
    # Shared by the sessions of one MCP server. It is a hash, so that erasure can leave it.
    series = models.CharField(max_length=64, blank=True, db_default="", default="")
    # A cap or a reviewer ended it, and nobody has let its series go on.
    is_halted = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "key"], name="session_keys")]
        indexes = [
            models.Index(fields=fields, condition=models.Q(ended_at=None), name=name)
            for name, fields in {
                "open": ["active_at"],
                "images_in_use": ["profile_name", "image_id"],
                "live_kernels": ["kernel_cells"],
            }.items()
        ]

    @classmethod
    def with_token(cls, session_id: uuid.UUID) -> "Session | None":
        return _WITH_TOKEN.first(session_id)

    def read_again(self) -> "Session":
        """As it is now. A snapshot never changes, so one that was read already is kept."""
        now = _WITH_TOKEN.all(self.id)[0]
        if now.workspace_id == self.workspace_id and Session.workspace.is_cached(self):
            now.workspace = self.workspace
        return now

    @classmethod
    def idle_since(cls, moment: datetime) -> models.QuerySet["Session"]:
        """An agent that waits for an answer is not idle, however long it waits."""
        return cls.objects.filter(active_at__lt=moment).exclude(requests__status__in=OPEN)

    @property
    def has_begun(self) -> bool:
        return bool(self.inputs_id) or self.requests.exists() or self.updates.exists()

    @property
    def may_reach_a_folder(self) -> bool:
        return self.has_work_dir is not False

    @property
    def pinned(self) -> tuple[Pinned, ...]:
        return tuple(Pinned(**each) for each in self.datasets)

    @property
    def dataset_names(self) -> list[str]:
        return [each.name for each in self.pinned]

    @property
    def is_confidential(self) -> bool:
        return bool(self.confidential or self.outlines)

    def manifest_at(self, snapshot: Snapshot) -> Manifest:
        """A snapshot of this session, with each file's owner. Version 1 did not store those."""
        if snapshot.stored["version"] > 1 or not self.inputs:
            return snapshot.manifest
        inputs = {entry.path for entry in self.inputs.manifest.files}
        return Manifest(
            tuple(
                replace(entry, owner=Owner.USER) if entry.path in inputs else entry
                for entry in snapshot.manifest.entries
            )
        )

    def workspace_at(self, snapshot: Snapshot) -> Workspace:
        """A snapshot of this session, as the policy reads it."""
        return Workspace.of(self.manifest_at(snapshot), self._read)

    def _read(self, entry: Entry) -> bytes:
        try:
            return TeamFiles(self.team_id).read(entry.sha256)
        except (FileNotFoundError, PermissionError):
            # Waiting would not help, so the policy reports the file as unread.
            raise
        except OSError as error:
            raise Unavailable("The stored files cannot be read just now. Try again.") from error


_WITH_TOKEN = Prepared(lambda: Session.objects.filter(id=a_uuid()).select_related("token", "team"))


class FileReference(models.Model):
    """A session's agent may read this content. Without one, knowing the hash gives nothing."""

    session = models.ForeignKey(Session, models.PROTECT, related_name="files")
    sha256 = models.CharField(max_length=64, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "sha256"], name="one_reference")]


class WorkspaceUpdate(models.Model):
    """A change to a workspace that no run made: a later upload, or an undo."""

    session = models.ForeignKey(Session, models.PROTECT, related_name="updates")
    # None once it is erased.
    workspace = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")
    # The ids of the requests whose runs it took back. An upload has none.
    undone = models.JSONField(default=list)
    # Those whose run, or undo, the user's folder could not take, so that this upload reverses it.
    refused = models.JSONField(default=list)
    key = models.CharField(max_length=64, blank=True)
    # None for the session's agent.
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
