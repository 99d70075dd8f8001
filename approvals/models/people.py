import hashlib
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.text import fold_name


class Team(models.Model):
    name = models.CharField(max_length=limits.NAME_LENGTH, unique=True)
    paused_by = models.CharField(max_length=limits.NAME_LENGTH, blank=True)

    class Meta:
        ordering = ["name"]


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(name=fold_name(username or ""))


class User(AbstractBaseUser):
    name = models.CharField(max_length=limits.NAME_LENGTH, unique=True)
    is_active = models.BooleanField(default=True)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "name"


class Role(models.TextChoices):
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    ADMIN = "admin"


class Membership(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    team = models.ForeignKey(Team, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_role_a_team")]


class Token(models.Model):
    class Role(models.TextChoices):
        AGENT = "agent"
        AUDITOR = "auditor"

    team = models.ForeignKey(Team, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=limits.NAME_LENGTH)
    role = models.CharField(max_length=16, choices=Role)
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="tokens")
    secret_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["team", "name"],
                condition=models.Q(revoked_at=None),
                name="one_working_token_a_name",
            )
        ]

    @staticmethod
    def hash(secret: str) -> str:
        # The secret is 256 random bits, so a slow hash would add nothing.
        return hashlib.sha256(secret.encode()).hexdigest()

    @classmethod
    def holding(cls, secret: str) -> "Token | None":
        return cls.objects.filter(secret_hash=cls.hash(secret), revoked_at=None).first()
