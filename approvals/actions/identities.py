"""Lets in the people whom the identity provider vouches for, with the roles that it gives them."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from django.contrib.auth.hashers import make_password
from django.utils.text import slugify

from approvals import limits
from approvals.actions import people, sign_ins, teams
from approvals.actions.sign_ins import Failure, Means
from approvals.actions.writing import writing
from approvals.audit.log import record
from approvals.errors import Forbidden
from approvals.models import EventKind, Role, Team, User
from approvals.queries.access import System, founder_of

logger = logging.getLogger(__name__)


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
        unadopted = _unadopted(roles, user)
        roles = {name: role for name, role in roles.items() if name not in unadopted}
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
    if unadopted:
        raise Forbidden(
            f"Your groups lead to the team {unadopted[0]}, which the operator did not start. "
            f"Ask them to check it and run: mayrun team adopt {unadopted[0]}"
        )
    raise Forbidden(
        "Your identity provider knows you, but none of your groups there gives a role in this "
        "console. Ask to be added to one that does, then sign in again."
    )


def _unadopted(roles: Mapping[str, Role], user: User | None) -> list[str]:
    """Of the teams that would be new to the user, those whose name an admin took first."""
    held = user.memberships.values("team") if user else []
    new = Team.objects.filter(name__in=roles).exclude(id__in=held)
    names = [team.name for team in new if founder_of(team)]
    for name in names:
        logger.warning(
            "Single sign-on adds nobody to the team %s, which an admin started. "
            "If it is the one that MAYRUN_OIDC_ROLES means, run: mayrun team adopt %s",
            name,
            name,
        )
    return names


def _create(identity: Identity, roles: Mapping[str, Role]) -> User:
    user = User.objects.create(
        name=_free_name(identity.name),
        password=make_password(None),
        issuer=identity.issuer,
        subject=identity.subject,
    )
    for name in roles:
        record(people.about(user, EventKind.USER_CREATED, System.CONSOLE, _team(name).id))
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
