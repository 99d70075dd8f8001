import uuid
from datetime import timedelta

from django.db import models
from django.utils import timezone

from approvals.models.requests import Request

LIFETIME = timedelta(minutes=10)


class FilePreview(models.Model):
    """The start of a file that only a sandbox may parse. It is no part of the record."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    request = models.ForeignKey(Request, models.PROTECT, related_name="+")
    sha256 = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField()
    asked_at = models.DateTimeField(default=timezone.now)
    runner_id = models.UUIDField(null=True)
    # Once it has ended, it has one of these. A `Reading` as JSON, which is not masked:
    reading = models.TextField(blank=True)
    # Or why no sandbox read the file.
    failure = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request", "sha256"], name="one_preview")]

    @classmethod
    def under_way(cls) -> models.QuerySet["FilePreview"]:
        return cls.objects.filter(reading="", failure="")
