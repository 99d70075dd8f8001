from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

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
