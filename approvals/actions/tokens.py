import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.actions import endings
from approvals.actions.writing import writing
from approvals.attributions import Attribution
from approvals.audit.log import Entry, record, timestamp
from approvals.db.prepared import Prepared, a_time
from approvals.errors import BadToken, Conflict, Invalid, TokenExpired
from approvals.models import EventKind, Membership, Team, Token, User
from approvals.models.tokens import Allowance
from approvals.queries.access import (
    Administrator,
    Permission,
    System,
    ensure,
    ensure_may_add_to,
    name_of,
)
from approvals.text import checked_name, fold_name, storable

# Lets secret scanners recognise a leaked token.
PREFIX = "mayrun_"
MOST_DAYS = 3650
USE_NOTED_EVERY = timedelta(minutes=1)

_GET_ONE = "Make one with `mayrun token create NAME`."
BAD_TOKEN = f"The token is missing, wrong or revoked. {_GET_ONE}"
_LIMIT_WORDS = {
    "calls_a_minute": "calls a minute",
    "open_requests": "open requests",
    "stored_mib": "stored MiB",
}


@writing()
def create(
    name: str,
    team: Team,
    by: Administrator,
    role: Token.Role = Token.Role.AGENT,
    owner: User | None = None,
    days: int | None = None,
) -> str:
    """Return the secret. Only its hash is kept. Without `days`, it never expires."""
    ensure_may_add_to(by, team)
    if isinstance(by, User):
        # They hold the secret, so naming someone else would get them round the bar on owners.
        owner = by
    name = checked_name(name, "token")
    if days is not None and not 1 <= days <= MOST_DAYS:
        raise Invalid(f"A token expires in 1 to {MOST_DAYS:,} days. Give none for no expiry.")
    # With no server running, an expired token may still have the name.
    expire_due()
    if team.tokens.filter(name=name, revoked_at=None).exists():
        raise Conflict(f"{team.name} already has a token named {name}. Revoke it, or use another.")
    secret = PREFIX + secrets.token_urlsafe(32)
    expires_at = timezone.now() + timedelta(days=days) if days else None
    token = Token.objects.create(
        team=team,
        name=name,
        role=role.value,
        owner=owner,
        secret_hash=Token.hash(secret),
        expires_at=expires_at,
    )
    if owner and _orphaned().filter(id=token.id).exists():
        raise Invalid(_why_not_theirs(owner, team))
    record(
        _about(token, EventKind.TOKEN_CREATED, by, expires_at=expires_at and timestamp(expires_at))
    )
    return secret


@writing()
def revoke(name: str, team: Team, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    _retire(
        named(name, team), EventKind.TOKEN_REVOKED, by, Attribution.TOKEN_REVOKED.to(name_of(by))
    )


@writing()
def revoke_orphaned(by: Administrator) -> None:
    """For good: enabling the owner again must not bring a leaked secret back to life."""
    reason = "Its token was revoked, because its owner was disabled or lost their role in the team."
    for token in _orphaned():
        _retire(token, EventKind.TOKEN_REVOKED, by, reason)


def _orphaned() -> QuerySet[Token]:
    """Working tokens whose owner has no right to them."""
    member = Membership.objects.filter(
        user=OuterRef("owner"), team=OuterRef("team"), user__is_active=True
    )
    auditor = member.filter(role__in=Permission.AUDIT.value)
    lacks_the_right = ~Exists(member) | (Q(role=Token.Role.AUDITOR) & ~Exists(auditor))
    return Token.objects.filter(lacks_the_right, revoked_at=None, owner__isnull=False)


def _why_not_theirs(owner: User, team: Team) -> str:
    if not owner.memberships.filter(team=team).exists():
        return f"{owner.name} is not in the team {team.name}."
    if not owner.is_active:
        return f"{owner.name} is disabled. Enable them, or choose another owner."
    return f"{owner.name} may not audit {team.name}. Choose an auditor or an admin as the owner."


_EXPIRED = Prepared(lambda: Token.objects.filter(revoked_at=None, expires_at__lte=a_time()))


def expire_due() -> None:
    """A token stops working at its time, whenever this runs. This ends what it left open."""
    for token in _EXPIRED.all(timezone.now()):
        with writing():
            _retire(token, EventKind.TOKEN_EXPIRED, System.CONSOLE, "Its token expired.")


@writing()
def limit(name: str, team: Team, by: Administrator, changes: Mapping[str, int | None]) -> Token:
    """Change fields of its `Allowance`. None puts one back to the console's."""
    ensure(by, Permission.ADMINISTER, team.id)
    token, most = named(name, team), vars(Allowance.of_console())
    for field, value in changes.items():
        if value is not None and not 1 <= value <= most[field]:
            raise Invalid(
                f"The limit on {_LIMIT_WORDS[field]} must be from 1 to {most[field]:,}. "
                f"For more, raise MAYRUN_TOKEN_{field.upper()}."
            )
    own = {field: value for field, value in {**token.own_limits, **changes}.items() if value}
    if own != token.own_limits:
        token.own_limits = own
        token.save(update_fields=["own_limits"])
        record(_about(token, EventKind.TOKEN_LIMITED, by, limits=own))
    return token


def note_use(token: Token) -> None:
    now = timezone.now()
    lately = now - USE_NOTED_EVERY
    if token.last_used_at is None or token.last_used_at <= lately:
        with writing():
            is_stale = Q(last_used_at=None) | Q(last_used_at__lte=lately)
            Token.objects.filter(is_stale, id=token.id).update(last_used_at=now)


def ensure_works(token: Token | None) -> Token:
    if token and token.has_expired:
        raise TokenExpired(
            f"The token expired on {token.expires_at:%Y-%m-%d at %H:%M} UTC. {_GET_ONE}"
        )
    if token is None or token.revoked_at:
        raise BadToken(BAD_TOKEN)
    return token


def named(name: str, team: Team) -> Token:
    token = team.tokens.filter(name=storable(fold_name(name)), revoked_at=None).first()
    if token is None or token.has_expired:
        raise Invalid(f"{team.name} has no working token named {name[:64]!r}.")
    return token


def _retire(token: Token, kind: EventKind, by: Administrator, reason: str) -> None:
    if Token.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now()):
        record(_about(token, kind, by))
        for session in token.sessions.filter(ended_at=None):
            endings.end_session(session, by, reason)


def _about(token: Token, kind: EventKind, by: Administrator, **more: Any) -> Entry:
    data = {"token": token.id, "role": token.role, "owner": token.owner_id, **more}
    return Entry(kind=kind, by=by, team=token.team_id, data=data, content={"name": token.name})
