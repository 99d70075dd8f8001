import hashlib

from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.models.people import Team, User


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
