import hashlib
from dataclasses import dataclass

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals import limits
from approvals.db.prepared import Prepared, a_text
from approvals.db.writes import Plus, update
from approvals.models.people import Team, User


@dataclass(frozen=True)
class Allowance:
    """What one token may use."""

    calls_a_minute: int
    open_requests: int
    stored_mib: int

    @classmethod
    def of_console(cls) -> "Allowance":
        return cls(
            settings.MAYRUN_TOKEN_CALLS_A_MINUTE,
            settings.MAYRUN_TOKEN_OPEN_REQUESTS,
            settings.MAYRUN_TOKEN_STORED_MIB,
        )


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
    expires_at = models.DateTimeField(null=True)
    # Also set once its expiry is on the record.
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    # Those fields of `Allowance` that are tighter for this token.
    own_limits = models.JSONField(default=dict)
    # Running totals, so that no check has to count.
    open_requests = models.BigIntegerField(default=0)
    stored_bytes = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["team", "name"],
                condition=models.Q(revoked_at=None),
                name="one_working_token_a_name",
            )
        ]
        indexes = [
            models.Index(
                fields=["expires_at"], condition=models.Q(revoked_at=None), name="expiring"
            )
        ]

    @staticmethod
    def hash(secret: str) -> str:
        # The secret is 256 random bits, so a slow hash would add nothing.
        return hashlib.sha256(secret.encode()).hexdigest()

    @classmethod
    def issued_as(cls, secret: str) -> "Token | None":
        """Whether or not it still works."""
        return _BY_HASH.first(cls.hash(secret))

    @classmethod
    def holding(cls, secret: str) -> "Token | None":
        token = cls.issued_as(secret)
        return token if token and token.works else None

    @classmethod
    def count_open(cls, token_id: int, change: int) -> None:
        update(cls, {"id": token_id}, open_requests=Plus(change))

    @property
    def works(self) -> bool:
        return not (self.revoked_at or self.has_expired)

    @property
    def has_expired(self) -> bool:
        """False for one that was revoked first."""
        return bool(self.expires_at and self.expires_at <= (self.revoked_at or timezone.now()))

    @property
    def allowance(self) -> Allowance:
        most = vars(Allowance.of_console())
        return Allowance(**{name: min(n, self.own_limits.get(name, n)) for name, n in most.items()})


_BY_HASH = Prepared(lambda: Token.objects.filter(secret_hash=a_text()))


class ChargedFile(models.Model):
    """A part of a token's `stored_bytes`: a file, a chunk, or the rows of a request or session.

    Content counts once, however many sessions hold it.
    """

    token = models.ForeignKey(Token, models.PROTECT, related_name="charged_files")
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "sha256"], name="one_charge")]
