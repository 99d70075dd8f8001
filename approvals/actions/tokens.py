import secrets

from django.utils import timezone

from approvals.access import Administrator, Permission, ensure, name_of
from approvals.actions import endings
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Invalid
from approvals.models import Team, Token, User
from approvals.text import checked_name, fold_name

# Lets secret scanners recognise a leaked token.
PREFIX = "mayrun_"


@writing()
def create(
    name: str,
    team: Team,
    by: Administrator,
    role: Token.Role = Token.Role.AGENT,
    owner: User | None = None,
) -> str:
    """Return the secret. Only its hash is kept."""
    ensure(by, Permission.ADMINISTER, team.id)
    name = checked_name(name, "token")
    if team.tokens.filter(name=name, revoked_at=None).exists():
        raise Conflict(f"{team.name} already has a token named {name}. Revoke it, or use another.")
    if owner and not owner.memberships.filter(team=team).exists():
        raise Invalid(f"{owner.name} is not in the team {team.name}.")
    secret = PREFIX + secrets.token_urlsafe(32)
    token = Token.objects.create(
        team=team, name=name, role=role.value, owner=owner, secret_hash=Token.hash(secret)
    )
    record(_about(token, "token.created", by))
    return secret


@writing()
def revoke(name: str, team: Team, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    token = team.tokens.filter(name=fold_name(name), revoked_at=None).first()
    if token is None:
        raise Invalid(f"{team.name} has no working token named {name[:64]!r}.")
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    record(_about(token, "token.revoked", by))
    for session in token.sessions.filter(ended_at=None):
        endings.end_session(session, by, f"Its token was revoked by {name_of(by)}.")


def _about(token: Token, kind: str, by: Administrator) -> Entry:
    data = {"token": token.id, "role": token.role, "owner": token.owner_id}
    return Entry(kind=kind, by=by, team=token.team_id, data=data, content={"name": token.name})
