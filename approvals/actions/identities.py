"""Lets in the people whom the identity provider vouches for, with the roles that it gives them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from django.contrib.auth.hashers import make_password
from django.utils.text import slugify

from approvals import limits
from approvals.access import System
from approvals.actions import people, sign_ins, teams
from approvals.actions.sign_ins import Failure, Means
from approvals.actions.writing import writing
from approvals.audit.log import record
from approvals.errors import Forbidden
from approvals.models import Role, Team, User


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    # Only ever a suggestion for a new account. It never finds an old one.
    name: str


def sign_in(identity: Identity, roles: Mapping[str, Role]) -> User:
    """`roles` is by team name, and replaces all that the user had."""
    with writing():
        user = User.objects.filter(issuer=identity.issuer, subject=identity.subject).first()
        if user is None and roles:
            user = _create(identity, roles)
        if user and user.is_active and roles:
            _apply(user, roles)
            sign_ins.note_success(user, Means.OIDC)
            return user
        # First, while they still have teams whose auditors can see it.
        sign_ins.note_failure(user, Failure.OIDC)
        if user and user.is_active:
            _apply(user, {})
            people.sign_out_everywhere(user)
    if user and not user.is_active:
        raise Forbidden("Your account here is disabled. An admin of your team can enable it.")
    raise Forbidden(
        "Your identity provider knows you, but none of your groups there gives a role in this "
        "console. Ask to be added to one that does, then sign in again."
    )


def _create(identity: Identity, roles: Mapping[str, Role]) -> User:
    user = User.objects.create(
        name=_free_name(identity.name),
        password=make_password(None),
        issuer=identity.issuer,
        subject=identity.subject,
    )
    for name in roles:
        record(people.about(user, "user.created", System.CONSOLE, _team(name).id))
    return user


def _apply(user: User, roles: Mapping[str, Role]) -> None:
    held = dict(user.memberships.values_list("team__name", "role"))
    for name in sorted({*held, *roles}):
        if held.get(name) != roles.get(name):
            people.store_role(user, _team(name), roles.get(name), System.CONSOLE)


def _team(name: str) -> Team:
    return Team.objects.filter(name=name).first() or teams.create(name, System.OPERATOR)


def _free_name(wanted: str) -> str:
    plain = "".join(
        part if part in ".@+" else slugify(part) for part in re.split("([.@+])", wanted)
    )
    stem = plain.lstrip(".@+")[: limits.NAME_LENGTH - len("-99999")] or "user"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    taken = set(User.objects.filter(name__startswith=stem).values_list("name", flat=True))
    return next(name for name in names if name not in taken)
