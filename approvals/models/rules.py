"""What a team's code is judged by and run under. A change is a new version, never an edit."""

from functools import cached_property, lru_cache

from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.db.prepared import Prepared, an_id
from approvals.models.people import Team, User
from approvals.policy.findings import Surroundings
from approvals.policy.rules import Policy, parse_policy
from sandbox.inventory import Inventory
from sandbox.profiles import Profile

_parsed = lru_cache(maxsize=64)(parse_policy)


class PolicyVersion(models.Model):
    team = models.ForeignKey(Team, models.PROTECT, related_name="policies")
    number = models.PositiveIntegerField()
    name = models.TextField()
    text = models.TextField()
    # None for the operator.
    adopted_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    adopted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        get_latest_by = "number"
        constraints = [models.UniqueConstraint(fields=["team", "number"], name="policy_numbers")]

    @classmethod
    def in_force(cls, team_id: int) -> "PolicyVersion":
        return _NEWEST_POLICY.all(team_id)[0]

    @cached_property
    def policy(self) -> Policy:
        return _parsed(self.text)


_NEWEST_POLICY = Prepared(
    lambda: PolicyVersion.objects.filter(team_id=an_id()).order_by("-number")[:1], is_shared=True
)


class ProfileVersion(models.Model):
    name = models.CharField(max_length=limits.NAME_LENGTH)
    definition = models.JSONField()
    is_current = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(is_current=True), name="one_current_profile"
            )
        ]

    @classmethod
    def current(cls, name: str) -> "ProfileVersion":
        return cls.objects.get(name=name, is_current=True)

    @cached_property
    def profile(self) -> Profile:
        return Profile.model_validate(self.definition)


class AllowedProfile(models.Model):
    """A team may use the profile of this name."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="allowed_profiles")
    name = models.CharField(max_length=limits.NAME_LENGTH)
    waived_walls = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="one_grant_a_name")]


class ImageInventory(models.Model):
    """An image's modules and commands. The id is a digest of them, so a row never changes."""

    id = models.CharField(primary_key=True, max_length=64)
    stored = models.JSONField()


@lru_cache(maxsize=32)
def _inventory(digest: str) -> Inventory:
    return Inventory.model_validate(ImageInventory.objects.get(id=digest).stored)


class SelfTest(models.Model):
    profile = models.ForeignKey(ProfileVersion, models.PROTECT, related_name="self_tests")
    image_id = models.TextField()
    # Walls are the engine's work, so a test says nothing of any other engine.
    engine = models.TextField(blank=True)
    packages = models.JSONField()
    inventory = models.ForeignKey(ImageInventory, models.PROTECT, null=True, related_name="+")
    probes = models.JSONField()
    # The points of the promise that the backend declared it cannot keep, and why.
    unkept = models.JSONField(default=dict)
    tested_at = models.DateTimeField(default=timezone.now)

    @classmethod
    def with_profile(cls, test_id: int) -> "SelfTest":
        return _WITH_PROFILE.all(test_id)[0]

    @cached_property
    def surroundings(self) -> Surroundings:
        """What the policy is told of the sandbox."""
        has_walls = not self.profile.profile.has_no_walls
        inventory = _inventory(self.inventory_id) if self.inventory_id else None
        return Surroundings(tuple(self.packages), inventory, has_walls)

    @property
    def failed_walls(self) -> list[str]:
        return [probe["wall"] for probe in self.probes if not probe["holds"]]


_WITH_PROFILE = Prepared(
    lambda: SelfTest.objects.filter(id=an_id()).select_related("profile"), is_shared=True
)


class SavedReason(models.Model):
    team = models.ForeignKey(Team, models.PROTECT, related_name="saved_reasons")
    text = models.TextField()

    class Meta:
        ordering = ["id"]
