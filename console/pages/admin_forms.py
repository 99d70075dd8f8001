"""The forms of the admin page. Each calls one action and says what it did."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from approvals.actions import (
    notifications,
    people,
    profiles,
    saved_reasons,
    teams,
    tokens,
    totp,
)
from approvals.errors import Invalid
from approvals.models import Role, Team, Token, User
from approvals.queries.access import Permission, teams_where
from approvals.text import fold_name, storable

Choice = TypeVar("Choice", bound=Enum)


@dataclass(frozen=True)
class Done:
    message: str = ""
    secret: str = ""
    team: Team | None = None


@dataclass(frozen=True)
class Form:
    fields: Mapping[str, Any]
    team: Team
    admin: User

    def __getitem__(self, name: str) -> str:
        return storable(self.fields.get(name, ""))

    def choice(self, name: str, kind: type[Choice]) -> Choice:
        try:
            return kind(self[name])
        except ValueError:
            raise Invalid(f"Choose a {name} from the list.") from None

    def number(self, name: str) -> int | None:
        try:
            return int(self[name]) if self[name].strip() else None
        except ValueError:
            raise Invalid(f"{self[name][:40]!r} is not a whole number.") from None

    def member(self) -> User:
        user = User.objects.filter(name=self["name"], memberships__team=self.team).first()
        if user is None:
            raise Invalid("That user is not in this team.")
        return user


def carry_out(fields: Mapping[str, Any], team: Team, admin: User) -> Done:
    form = Form(fields, team, admin)
    if form["action"] not in _ACTIONS:
        raise Invalid("The page is out of date. Reload it and try again.")
    return _ACTIONS[form["action"]](form)


def _add_user(form: Form) -> Done:
    role = form.choice("role", Role)
    user = User.objects.filter(name=fold_name(form["name"])).first()
    if user and not form["password"]:
        people.set_role(user, form.team, role, form.admin)
    else:
        user = people.add_user(form["name"], form["password"], form.team, role, form.admin)
    return Done(f"{user.name} is now in {form.team.name} as {role}.")


def _set_role(form: Form) -> Done:
    people.set_role(form.member(), form.team, form.choice("role", Role), form.admin)
    return Done(f"{form['name']} is now {form['role']}.")


def _remove_user(form: Form) -> Done:
    people.set_role(form.member(), form.team, None, form.admin)
    return Done(f"{form['name']} has left {form.team.name}, and their tokens there are revoked.")


def _disable_user(form: Form) -> Done:
    people.set_active(form.member(), False, form.admin)
    return Done(f"{form['name']} is signed out and cannot sign in. Their tokens are revoked.")


def _enable_user(form: Form) -> Done:
    people.set_active(form.member(), True, form.admin)
    return Done(f"{form['name']} can sign in again.")


def _reset_totp(form: Form) -> Done:
    totp.reset(form.member(), form.admin)
    return Done(f"{form['name']} is signed out, and their app and recovery codes no longer work.")


def _require_totp(form: Form) -> Done:
    totp.set_required(form.team, True, form.admin)
    return Done("Two-step sign-in is required. Whoever lacks it signs in again to set it up.")


def _relax_totp(form: Form) -> Done:
    totp.set_required(form.team, False, form.admin)
    return Done("Two-step sign-in is optional.")


def _create_token(form: Form) -> Done:
    role = form.choice("role", Token.Role)
    days = form.number("days")
    return Done(secret=tokens.create(form["name"], form.team, form.admin, role, days=days))


def _limit_token(form: Form) -> Done:
    names = ("calls_a_minute", "open_requests", "stored_mib")
    tokens.limit(form["name"], form.team, form.admin, {name: form.number(name) for name in names})
    return Done(f"The limits of the token {form['name']} are set.")


def _revoke_token(form: Form) -> Done:
    tokens.revoke(form["name"], form.team, form.admin)
    return Done(f"The token {form['name']} is revoked, and its sessions have ended.")


def _save_reason(form: Form) -> Done:
    saved_reasons.add(form.team, form["text"], form.admin)
    return Done("The reason is saved.")


def _remove_reason(form: Form) -> Done:
    saved_reasons.remove(form.team, form["id"], form.admin)
    return Done("The reason is removed.")


def _test_destination(form: Form) -> Done:
    notifications.post_test(form.team, form["name"], form.admin)
    return Done(f"A test is on its way to {form['name']}. Reload to see how it fared.")


def _remove_destination(form: Form) -> Done:
    notifications.remove_destination(form.team, form["name"], form.admin)
    return Done(f"{form['name']} is removed.")


def _allow_profile(form: Form) -> Done:
    profiles.allow(form.team, form["name"], form.admin)
    return Done(f"{form.team.name} may use the profile {form['name']}.")


def _disallow_profile(form: Form) -> Done:
    profiles.disallow(form.team, form["name"], form.admin)
    return Done(f"{form.team.name} may no longer use the profile {form['name']}.")


def _require_wall(form: Form) -> Done:
    name, wall = form["name"], form["wall"]
    profiles.set_waiver(form.team, name, wall, "", form.admin, waived=False)
    return Done(f"The wall {wall} is required for {name}.")


def _pause(form: Form) -> Done:
    teams.pause(form.team, form.admin)
    return Done(f"{form.team.name} is paused.")


def _pause_all(form: Form) -> Done:
    for team in teams_where(form.admin, Permission.ADMINISTER):
        teams.pause(team, form.admin)
    return Done("All your teams are paused.")


def _resume(form: Form) -> Done:
    teams.resume(form.team, form.admin)
    return Done(f"{form.team.name} is running again.")


def _create_team(form: Form) -> Done:
    team = teams.create(form["name"], form.admin)
    return Done(f"You are the admin of the new team {team.name}.", team=team)


_ACTIONS: dict[str, Callable[[Form], Done]] = {
    "add_user": _add_user,
    "set_role": _set_role,
    "remove_user": _remove_user,
    "disable_user": _disable_user,
    "enable_user": _enable_user,
    "reset_totp": _reset_totp,
    "require_totp": _require_totp,
    "relax_totp": _relax_totp,
    "create_token": _create_token,
    "limit_token": _limit_token,
    "revoke_token": _revoke_token,
    "save_reason": _save_reason,
    "remove_reason": _remove_reason,
    "test_destination": _test_destination,
    "remove_destination": _remove_destination,
    "allow_profile": _allow_profile,
    "disallow_profile": _disallow_profile,
    "require_wall": _require_wall,
    "pause": _pause,
    "pause_all": _pause_all,
    "resume": _resume,
    "create_team": _create_team,
}
