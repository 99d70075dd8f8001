"""Who may do what, team by team."""

from collections.abc import Collection, Container
from enum import Enum, StrEnum

from django.db.models import QuerySet

from approvals.db.prepared import Prepared, an_id
from approvals.errors import Conflict, Forbidden
from approvals.models import (
    Event,
    EventKind,
    Membership,
    ProfileVersion,
    Request,
    Role,
    Session,
    Team,
    Token,
    User,
)
from sandbox.profiles import BUILT_IN_PROFILES

_ROLES = Prepared(
    lambda: Membership.objects.filter(
        user_id=an_id(0), team_id=an_id(1), user__is_active=True
    ).values_list("role", flat=True)
)


class System(StrEnum):
    CONSOLE = "console"
    # Whoever runs `mayrun` commands: they hold the database already.
    OPERATOR = "operator"


Actor = User | Token | System
Administrator = User | System


class Permission(Enum):
    READ = (Role.REVIEWER, Role.AUDITOR, Role.ADMIN)
    REVIEW = (Role.REVIEWER, Role.ADMIN)
    AUDIT = (Role.AUDITOR, Role.ADMIN)
    ADMINISTER = (Role.ADMIN,)


def teams_where(user: User, permission: Permission) -> QuerySet[Team]:
    return Team.objects.filter(
        memberships__user=user,
        memberships__user__is_active=True,
        memberships__role__in=permission.value,
    )


def readable_sessions(user: User) -> QuerySet[Session]:
    return Session.objects.filter(team__in=teams_where(user, Permission.READ))


def readable_requests(user: User) -> QuerySet[Request]:
    requests = Request.objects.filter(team__in=teams_where(user, Permission.READ))
    return requests.select_related(
        "team",
        "session__token__owner",
        "verdict",
        "execution",
        "spot_check",
        "held_result",
        "answer",
    )


def may(actor: Actor, permission: Permission, team_id: int) -> bool:
    if actor is System.OPERATOR:
        return permission is Permission.ADMINISTER
    return isinstance(actor, User) and has_a_role(actor, permission.value, team_id)


def has_a_role(user: User, roles: Container[str], team_id: int) -> bool:
    return any(role in roles for role in _ROLES.all(user.id, team_id))


def ensure(actor: Actor, permission: Permission, team_id: int) -> None:
    if not may(actor, permission, team_id):
        roles = " or ".join(role.value for role in permission.value)
        raise Forbidden(f"That needs the role {roles} in this team.")


def audits(actor: User | Token, team_ids: Collection[int]) -> bool:
    if isinstance(actor, User):
        return all(may(actor, Permission.AUDIT, team_id) for team_id in team_ids)
    works = not (actor.revoked_at or actor.has_expired)
    return works and actor.role == Token.Role.AUDITOR and set(team_ids) == {actor.team_id}


def ensure_audits(actor: User | Token, team_ids: Collection[int]) -> None:
    if not audits(actor, team_ids):
        raise Forbidden("That needs the role auditor or admin in each team that it covers.")


def ensure_may_add_to(by: Administrator, team: Team) -> None:
    """The operator knows a team only by its name, and any admin may have taken that first."""
    ensure(by, Permission.ADMINISTER, team.id)
    if by is System.OPERATOR and (founder := founder_of(team)):
        raise Conflict(
            f"The team {team.name} was started by {founder}, not by the operator, and its admins "
            "would control whatever you add. `mayrun user list` shows who is in it. Use another "
            f"name or, if this is the team that you mean, run: mayrun team adopt {team.name}"
        )


def founder_of(team: Team) -> str:
    """The admin who started it, until the operator adopts it."""
    event = Event.objects.filter(
        team_id=team.id, kind__in=[EventKind.TEAM_CREATED, EventKind.TEAM_ADOPTED]
    ).last()
    return str(event.content.get("actor", "")) if event else ""


def name_of(actor: Actor) -> str:
    if isinstance(actor, System):
        return f"the {actor.value}"
    return "the agent" if isinstance(actor, Token) else actor.name


def may_allow_profile(by: Administrator, team: Team, name: str) -> bool:
    """An admin gets a built-in profile, unless the operator took it or made it reach further."""
    if by is System.OPERATOR:
        return True
    if name not in {each.name for each in BUILT_IN_PROFILES} or operator_disallowed(team, name):
        return False
    profile = ProfileVersion.current(name).profile
    return not (profile.is_containerless or profile.network)


def operator_disallowed(team: Team, name: str) -> bool:
    changes = Event.objects.filter(
        team_id=team.id, kind__in=[EventKind.PROFILE_ALLOWED, EventKind.PROFILE_DISALLOWED]
    )
    for event in changes.reverse().prefetch_related("contents"):
        if event.content.get("name") == name:
            is_operators = event.fields["actor"]["type"] == System.OPERATOR
            return is_operators and event.kind == EventKind.PROFILE_DISALLOWED
    return False
