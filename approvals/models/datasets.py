from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.models.people import Team


class Dataset(models.Model):
    """A name. The row outlasts a removal, so that new contents under it are still confidential."""

    name = models.CharField(max_length=limits.NAME_LENGTH, unique=True)
    is_confidential = models.BooleanField(default=False)
    teams = models.ManyToManyField(Team, related_name="datasets")


class DatasetVersion(models.Model):
    """New sessions get a dataset's last one. Contents that come back get another row."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    # Of its stored list of files.
    sha256 = models.CharField(max_length=64)
    file_count = models.PositiveIntegerField()
    size = models.PositiveBigIntegerField()
    # The path and outline of its first few files, for a model. Empty once it is removed.
    sample = models.JSONField()
    added_at = models.DateTimeField(default=timezone.now)
    is_removed = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]

    @property
    def short(self) -> str:
        return self.sha256[:12]
