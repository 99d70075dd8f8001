"""How long a team keeps content, and what has been erased."""

from django.db import models

from approvals.models.events import Event
from approvals.models.people import Team
from approvals.models.requests import Request
from approvals.models.sessions import Session


class Retention(models.Model):
    """A team without one keeps everything."""

    team = models.OneToOneField(Team, models.PROTECT, related_name="retention")
    days = models.PositiveIntegerField(null=True)
    # While there is one, nothing is erased.
    hold_reason = models.TextField(blank=True)

    @classmethod
    def of(cls, team: Team) -> "Retention":
        return cls.objects.filter(team=team).first() or cls(team=team)


class Erasure(models.Model):
    """The content of a request or, with none, the session's own is gone. Its event says why."""

    event = models.OneToOneField(Event, models.PROTECT, related_name="+")
    session = models.ForeignKey(Session, models.PROTECT, related_name="erasures")
    request = models.OneToOneField(Request, models.PROTECT, null=True, related_name="erasure")
    # Whether the traces in the search index and the write-ahead log have been overwritten too.
    is_scrubbed = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=models.Q(is_scrubbed=False), name="unscrubbed")
        ]


class WithheldFile(models.Model):
    """A session holds this content, such as unmasked output, and its agent may not read it."""

    session = models.ForeignKey(Session, models.PROTECT, related_name="withheld_files")
    sha256 = models.CharField(max_length=64, db_index=True)


class ChunkList(models.Model):
    """What a large file of a session is made of, so that an erasure need not ask the store."""

    session = models.ForeignKey(Session, models.PROTECT, related_name="chunk_lists")
    sha256 = models.CharField(max_length=64)
    stored = models.BinaryField()
    # Whether its token was charged for the chunks, and not for the whole.
    is_readable = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sha256", "session"], name="one_list")]


class HeldChunk(models.Model):
    """A part of one or more of a session's large files. It gives no right to read."""

    session = models.ForeignKey(Session, models.PROTECT, related_name="chunks")
    sha256 = models.CharField(max_length=64)
    is_readable = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sha256", "session"], name="one_chunk")]


class ReleasedFile(models.Model):
    """A file or chunk to delete if nothing holds it. The row outlives a crash before the unlink."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    sha256 = models.CharField(max_length=64)
    # When the session that let go of it ended. None if no session ever held it.
    last_used_at = models.DateTimeField(null=True)
    # Set while it waits to see whether whoever just saved it will hold it.
    waits_until = models.DateTimeField(null=True)
