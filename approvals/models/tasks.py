import uuid
from typing import Any

from django.db import models
from django.utils import timezone

from approvals.files.packs import PackFile
from approvals.models.people import User
from approvals.models.tokens import Token

Owner = User | Token


class Task(models.Model):
    """Long work for an auditor, done in the background. It is no part of the record."""

    class Kind(models.TextChoices):
        # Made inside a web process, sooner than another process could start.
        SHORT_PACK = "short_pack"
        PACK = "pack"
        VERIFICATION = "verification"

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"
        DELETED = "deleted"

    PACKS = (Kind.SHORT_PACK, Kind.PACK)
    OPEN = (State.WAITING, State.RUNNING)
    KEPT = (*OPEN, State.DONE)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    kind = models.CharField(max_length=16, choices=Kind)
    state = models.CharField(max_length=16, choices=State, default=State.WAITING, db_index=True)
    # A scheduled verification has neither.
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="+")
    # Whose content the result may hold.
    team_ids = models.JSONField(default=list)
    # A pack's search, or a verification's checkpoints and keys. An erasure empties a pack's.
    asked = models.JSONField(default=dict)
    asked_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    attempt = models.PositiveIntegerField(default=0)
    # The web process that has it. It stays until that has stopped the work, whatever the state.
    process_id = models.UUIDField(null=True, db_index=True)
    # How far it is: `done` of `total` of `subject`, such as "requests".
    subject = models.TextField(blank=True)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    result = models.JSONField(default=dict)
    # Why it failed or was deleted.
    problem = models.TextField(blank=True)
    # How many parts of a pack the store may hold. It is set before the first is stored.
    parts = models.PositiveIntegerField(default=0, db_index=True)

    @classmethod
    def of(cls, owner: Owner) -> models.QuerySet["Task"]:
        return cls.objects.filter(**cls.owned_by(owner))

    @staticmethod
    def owned_by(owner: Owner) -> dict[str, Any]:
        return {"user" if isinstance(owner, User) else "token": owner}

    @property
    def owner(self) -> Owner | None:
        return self.user or self.token

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN

    @property
    def file(self) -> PackFile:
        # So that an attempt which was given up for dead cannot touch the next one's.
        return PackFile(f"{self.id}-{self.attempt}", self.parts)
