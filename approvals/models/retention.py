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


class ReleasedFile(models.Model):
    """A file to delete if nothing holds it. The row outlives a crash between commit and unlink."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    sha256 = models.CharField(max_length=64)
    # When the session that let go of it ended. None if no session ever held it.
    last_used_at = models.DateTimeField(null=True)
    # Set while it waits to see whether whoever just saved it will hold it.
    waits_until = models.DateTimeField(null=True)
