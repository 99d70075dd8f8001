"""What each of a console's processes publishes about itself."""

import uuid
from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.models.rules import ProfileVersion


class Lease(models.Model):
    """A process counts as alive for as long as it renews this."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    renewed_at = models.DateTimeField(default=timezone.now)
    store_id = models.CharField(max_length=16, blank=True)
    # Whether it is one of several, which Redis joins.
    is_shared = models.BooleanField(default=False)

    class Meta:
        abstract = True

    @classmethod
    def live(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(renewed_at__gt=oldest_good_lease())

    @classmethod
    def dead(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(renewed_at__lte=oldest_good_lease())


class WebProcess(Lease):
    secret_key_id = models.CharField(max_length=16)

    @classmethod
    def were_cut_off(cls) -> bool:
        """If none has renewed of late, although one is asking, the database was away."""
        newest = cls.objects.aggregate(newest=models.Max("renewed_at"))["newest"]
        patience = timedelta(seconds=settings.MAYRUN_LEASE_SECONDS / 2)
        return bool(newest and newest < timezone.now() - patience)


class Runner(Lease):
    # It finishes what it has, and takes nothing more.
    is_draining = models.BooleanField(default=False)
    sandboxes = models.PositiveIntegerField(default=0)
    capacity = models.PositiveIntegerField(default=0)


class ProfileStatus(models.Model):
    """What a runner found when it last looked for an image, and on which engine."""

    runner = models.ForeignKey(Runner, models.CASCADE, related_name="statuses")
    profile = models.ForeignKey(ProfileVersion, models.PROTECT, related_name="statuses")
    # An image that open sessions hold on to or, if empty, the one that the profile names now.
    pinned = models.TextField(blank=True)
    image_id = models.TextField(blank=True)
    engine = models.TextField(blank=True)
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["runner", "profile", "pinned"], name="one_status")
        ]


def renewal_seconds() -> float:
    return min(5, float(settings.MAYRUN_LEASE_SECONDS) / 6)


def oldest_good_lease() -> datetime:
    return timezone.now() - timedelta(seconds=settings.MAYRUN_LEASE_SECONDS)
