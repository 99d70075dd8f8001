from collections.abc import Sequence

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from approvals.access import Administrator, Permission, System, ensure, may
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Membership, Role, Team, User
from approvals.text import checked_name, fold_name


def add_user(name: str, password: str, team: Team, role: Role, by: Administrator) -> User:
    ensure(by, Permission.ADMINISTER, team.id)
    name = checked_name(name, "user")
    hashed = _hashed(password)
    with writing():
        if User.objects.filter(name=name).exists():
            raise Conflict(f"There is already a user named {name}. Give them a role instead.")
        user = User.objects.create(name=name, password=hashed)
        record(_about(user, "user.created", by, team.id))
        store_role(user, team, role, by)
    return user


@writing()
def set_role(user: User, team: Team, role: Role | None, by: Administrator) -> None:
    """With no role, the user leaves the team."""
    ensure(by, Permission.ADMINISTER, team.id)
    if user == by:
        raise Forbidden("You cannot change your own role. Ask another admin.")
    # Joining a team gives its admins a say over the account, and its auditors the sign-ins.
    if team.id not in _team_ids(user) and not may_manage(by, user):
        raise Forbidden(
            f"{user.name} is in a team that you do not administer. "
            f"The operator can add them: mayrun user role {user.name} ROLE --team {team.name}"
        )
    store_role(user, team, role, by)


def store_role(user: User, team: Team, role: Role | None, by: Administrator) -> None:
    if role is None:
        Membership.objects.filter(user=user, team=team).delete()
    else:
        Membership.objects.update_or_create(user=user, team=team, defaults={"role": role})
    record(_about(user, "user.role_set", by, team.id, role=role and role.value))


@writing()
def set_active(user: User, active: bool, by: Administrator) -> None:
    if user == by:
        raise Forbidden("You cannot disable yourself. Ask another admin.")
    if not may_manage(by, user):
        raise Forbidden(f"{user.name} is also in a team that you do not administer.")
    if User.objects.filter(id=user.id, is_active=not active).update(is_active=active):
        _record_for_each_team(user, "user.enabled" if active else "user.disabled", by)


def set_password(user: User, password: str, by: Administrator) -> None:
    # An admin who could set another's password could decide in their name.
    if by not in (user, System.OPERATOR):
        raise Forbidden("Only its owner, or `mayrun user password`, can change a password.")
    user.password = _hashed(password)
    with writing():
        user.save(update_fields=["password"])
        _record_for_each_team(user, "user.password_set", by)


@writing()
def note_sign_in(user: User) -> None:
    _record_for_each_team(user, "user.signed_in", user)


@writing()
def note_failed_sign_in(typed_name: str) -> None:
    # An unknown name is left out: it is often a password typed into the wrong box.
    if user := User.objects.filter(name=fold_name(typed_name)).first():
        _record_for_each_team(user, "user.sign_in_failed", System.CONSOLE)
    else:
        record(Entry(kind="user.sign_in_failed"))


def may_manage(by: Administrator, user: User) -> bool:
    return all(may(by, Permission.ADMINISTER, team_id) for team_id in _team_ids(user))


def _hashed(password: str) -> str:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    return make_password(password)


def _team_ids(user: User) -> list[int]:
    return list(user.memberships.values_list("team_id", flat=True))


def _record_for_each_team(user: User, kind: str, by: Administrator) -> None:
    team_ids: Sequence[int | None] = _team_ids(user) or (None,)
    for team_id in team_ids:
        record(_about(user, kind, by, team_id))


def _about(user: User, kind: str, by: Administrator, team_id: int | None, **data: object) -> Entry:
    return Entry(
        kind=kind, by=by, team=team_id, data={"user": user.id, **data}, content={"name": user.name}
    )
