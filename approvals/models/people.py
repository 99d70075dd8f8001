from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils.crypto import salted_hmac

from approvals import limits
from approvals.text import fold_name


class Team(models.Model):
    name = models.CharField(max_length=limits.NAME_LENGTH, unique=True)
    paused_by = models.CharField(max_length=limits.NAME_LENGTH, blank=True)
    requires_totp = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(name=fold_name(username or ""))


class User(AbstractBaseUser):
    name = models.CharField(max_length=limits.NAME_LENGTH, unique=True)
    is_active = models.BooleanField(default=True)
    # Who they are at the identity provider. A local account has neither.
    issuer = models.CharField(max_length=255, blank=True)
    subject = models.CharField(max_length=255, blank=True)
    # Raising it signs the user out of every browser.
    sign_outs = models.PositiveIntegerField(default=0)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "name"

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["issuer", "subject"],
                condition=~models.Q(issuer=""),
                name="one_user_an_identity",
            )
        ]

    def get_session_auth_hash(self) -> str:
        state = f"{self.password}:{self.sign_outs}"
        return salted_hmac("mayrun.session", state, algorithm="sha256").hexdigest()

    @property
    def is_local(self) -> bool:
        return not self.issuer

    @property
    def has_totp(self) -> bool:
        return bool(self.authenticator_set.all())

    @property
    def must_have_totp(self) -> bool:
        return self.is_local and self.memberships.filter(team__requires_totp=True).exists()


class Authenticator(models.Model):
    """A user's second step. The secret and the seed are encrypted."""

    # A OneToOneField would remember its answer, and `has_totp` must not outlive a reset.
    user = models.ForeignKey(User, models.PROTECT)
    secret = models.TextField()
    recovery_seed = models.TextField()
    # Bit n is set once recovery code n is used.
    recovery_used = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user"], name="one_authenticator_a_user")]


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


class FailureTally(models.Model):
    """Failed sign-ins of one kind that no event counts yet. Unknown people share one tally."""

    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="failure_tallies")
    kind = models.CharField(max_length=40)
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField()
