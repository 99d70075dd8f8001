from collections.abc import Sequence

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import F

from approvals.actions import standing, tokens
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import EventKind, Membership, Role, Team, User
from approvals.queries.access import (
    Administrator,
    Permission,
    System,
    ensure,
    ensure_may_add_to,
    may,
)
from approvals.text import checked_name


def add_user(name: str, password: str, team: Team, role: Role, by: Administrator) -> User:
    ensure_may_add_to(by, team)
    name = checked_name(name, "user")
    hashed = _hashed(password)
    with writing():
        if taken := User.objects.filter(name=name).first():
            # An admin may have made that account, and know its password.
            teams = taken.memberships.values_list("team__name", flat=True)
            place = f", in {', '.join(teams) or 'no team'}" if by is System.OPERATOR else ""
            raise Conflict(
                f"There is already a user named {name}{place}. "
                "If that is the same person, give them a role instead."
            )
        user = User.objects.create(name=name, password=hashed)
        record(about(user, EventKind.USER_CREATED, by, team.id))
        store_role(user, team, role, by)
    return user


@writing()
def set_role(user: User, team: Team, role: Role | None, by: Administrator) -> None:
    """With no role, the user leaves the team."""
    ensure(by, Permission.ADMINISTER, team.id)
    if user == by:
        raise Forbidden("You cannot change your own role. Ask another admin.")
    if team.id not in _team_ids(user):
        ensure_may_add_to(by, team)
        # Joining a team gives its admins a say over the account, and its auditors the sign-ins.
        if not may_manage(by, user):
            raise Forbidden(
                f"{user.name} is in no team, or in one that you do not administer. "
                f"The operator can add them: mayrun user role {user.name} ROLE --team {team.name}"
            )
    store_role(user, team, role, by)


def store_role(user: User, team: Team, role: Role | None, by: Administrator) -> None:
    if not user.is_local and by is not System.CONSOLE:
        raise Forbidden(
            f"The teams and roles of {user.name} come from their groups at the identity provider. "
            "Change those, or have the operator change MAYRUN_OIDC_ROLES."
        )
    if role is None:
        Membership.objects.filter(user=user, team=team).delete()
    else:
        Membership.objects.update_or_create(user=user, team=team, defaults={"role": role})
    # A team that they join has no event of their being disabled.
    state = {} if User.objects.filter(id=user.id, is_active=True).exists() else {"disabled": True}
    record(about(user, EventKind.USER_ROLE_SET, by, team.id, role=role and role.value, **state))
    tokens.revoke_orphaned(by)
    standing.end_void(team.id)


@writing()
def set_active(user: User, active: bool, by: Administrator) -> None:
    if user == by:
        raise Forbidden("You cannot disable yourself. Ask another admin.")
    ensure_manages(by, user)
    if User.objects.filter(id=user.id, is_active=not active).update(is_active=active):
        if not active:
            # Or enabling them again would bring their old cookies back to life.
            sign_out_everywhere(user)
        record_for_each_team(
            user, EventKind.USER_ENABLED if active else EventKind.USER_DISABLED, by
        )
        tokens.revoke_orphaned(by)
        standing.end_void(*_team_ids(user))


def set_password(user: User, password: str, by: Administrator) -> None:
    # An admin who could set another's password could decide in their name.
    if by not in (user, System.OPERATOR):
        raise Forbidden("Only its owner, or `mayrun user password`, can change a password.")
    if not user.is_local:
        raise Forbidden(f"{user.name} signs in at the identity provider, and has no password here.")
    user.password = _hashed(password)
    with writing():
        user.save(update_fields=["password"])
        record_for_each_team(user, EventKind.USER_PASSWORD_SET, by)


def sign_out_everywhere(user: User) -> None:
    User.objects.filter(id=user.id).update(sign_outs=F("sign_outs") + 1)
    user.refresh_from_db(fields=["sign_outs"])


def ensure_manages(by: Administrator, user: User) -> None:
    if not may_manage(by, user):
        raise Forbidden(
            f"{user.name} is in no team, or in one that you do not administer. Ask the operator."
        )


def may_manage(by: Administrator, user: User) -> bool:
    """An account with no team is the operator's."""
    if not (team_ids := _team_ids(user)):
        return by is System.OPERATOR
    return all(may(by, Permission.ADMINISTER, team_id) for team_id in team_ids)


def _hashed(password: str) -> str:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    return make_password(password)


def _team_ids(user: User) -> list[int]:
    return list(user.memberships.values_list("team_id", flat=True))


def record_for_each_team(user: User, kind: EventKind, by: Administrator, **data: object) -> None:
    team_ids: Sequence[int | None] = _team_ids(user) or (None,)
    for team_id in team_ids:
        record(about(user, kind, by, team_id, **data))


def about(
    user: User, kind: EventKind, by: Administrator, team_id: int | None, **data: object
) -> Entry:
    content = {"name": user.name}
    if not user.is_local and kind in (EventKind.USER_CREATED, EventKind.USER_ROLE_SET):
        content |= {"issuer": user.issuer, "subject": user.subject}
    return Entry(kind=kind, by=by, team=team_id, data={"user": user.id, **data}, content=content)
