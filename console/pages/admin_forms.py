"""The forms of the admin page. The button whose `action` is NAME leads to the method `on_NAME`.

Such a method gets the form's values in the order of its fields, and calls one action.
"""

from dataclasses import dataclass
from enum import Enum

from django import forms
from django.http import QueryDict

from approvals.actions import notifications, people, profiles, teams, tokens, totp
from approvals.errors import Invalid
from approvals.models import Role, Team, Token, User
from approvals.queries.access import Permission, teams_where
from approvals.text import fold_name, storable


@dataclass(frozen=True)
class Done:
    message: str = ""
    secret: str = ""
    team: Team | None = None


class Text(forms.Field):
    """The action checks it, so that a page and a command refuse it in the same words."""

    def clean(self, value: str | None) -> str:
        return storable(value or "")


def _role(kind: type[Enum]) -> forms.Field:
    errors = dict.fromkeys(("required", "invalid_choice"), "Choose a role from the list.")
    choices = [(role.value, role.value) for role in kind]
    return forms.TypedChoiceField(choices=choices, coerce=kind, error_messages=errors)


def _number(what: str) -> forms.Field:
    errors = {"invalid": f"Give the {what} as a whole number."}
    return forms.IntegerField(required=False, error_messages=errors)


class AdminForm(forms.Form):
    def __init__(self, posted: QueryDict, team: Team, admin: User) -> None:
        super().__init__(posted)
        self.team, self.admin = team, admin


class TeamButtons(AdminForm):
    def on_pause(self) -> Done:
        teams.pause(self.team, self.admin)
        return Done(f"{self.team.name} is paused.")

    def on_pause_all(self) -> Done:
        for team in teams_where(self.admin, Permission.ADMINISTER):
            teams.pause(team, self.admin)
        return Done("All your teams are paused.")

    def on_resume(self) -> Done:
        teams.resume(self.team, self.admin)
        return Done(f"{self.team.name} is running again.")

    def on_require_totp(self) -> Done:
        totp.set_required(self.team, True, self.admin)
        return Done("Two-step sign-in is required. Whoever lacks it signs in again to set it up.")

    def on_relax_totp(self) -> Done:
        totp.set_required(self.team, False, self.admin)
        return Done("Two-step sign-in is optional.")


class NewUser(AdminForm):
    name = Text()
    password = Text()
    role = _role(Role)

    def on_add_user(self, name: str, password: str, role: Role) -> Done:
        user = User.objects.filter(name=fold_name(name)).first()
        if user and not password:
            people.set_role(user, self.team, role, self.admin)
        else:
            user = people.add_user(name, password, self.team, role, self.admin)
        return Done(f"{user.name} is now in {self.team.name} as {role}.")


class Member(AdminForm):
    name = Text()

    def clean_name(self) -> User:
        members = User.objects.filter(memberships__team=self.team)
        if user := members.filter(name=self.cleaned_data["name"]).first():
            return user
        raise forms.ValidationError("That user is not in this team.")

    def on_remove_user(self, user: User) -> Done:
        people.set_role(user, self.team, None, self.admin)
        return Done(f"{user.name} has left {self.team.name}, and their tokens there are revoked.")

    def on_disable_user(self, user: User) -> Done:
        people.set_active(user, False, self.admin)
        return Done(f"{user.name} is signed out and cannot sign in. Their tokens are revoked.")

    def on_enable_user(self, user: User) -> Done:
        people.set_active(user, True, self.admin)
        return Done(f"{user.name} can sign in again.")

    def on_reset_totp(self, user: User) -> Done:
        totp.reset(user, self.admin)
        return Done(f"{user.name} is signed out, and their app and recovery codes no longer work.")


class MemberRole(Member):
    role = _role(Role)

    def on_set_role(self, user: User, role: Role) -> Done:
        people.set_role(user, self.team, role, self.admin)
        return Done(f"{user.name} is now {role}.")


class NewToken(AdminForm):
    name = Text()
    role = _role(Token.Role)
    days = _number("days")

    def on_create_token(self, name: str, role: Token.Role, days: int | None) -> Done:
        return Done(secret=tokens.create(name, self.team, self.admin, role, days=days))


class TokenLimits(AdminForm):
    name = Text()
    calls_a_minute = _number("calls a minute")
    open_requests = _number("open requests")
    stored_mib = _number("stored MiB")

    def on_limit_token(
        self, name: str, calls: int | None, requests: int | None, mib: int | None
    ) -> Done:
        limits = {"calls_a_minute": calls, "open_requests": requests, "stored_mib": mib}
        tokens.limit(name, self.team, self.admin, limits)
        return Done(f"The limits of the token {name} are set.")


class NewReason(AdminForm):
    text = Text()

    def on_save_reason(self, text: str) -> Done:
        teams.add_reason(self.team, text, self.admin)
        return Done("The reason is saved.")


class SavedReason(AdminForm):
    id = Text()

    def on_remove_reason(self, reason_id: str) -> Done:
        teams.remove_reason(self.team, reason_id, self.admin)
        return Done("The reason is removed.")


class Named(AdminForm):
    name = Text()

    def on_create_team(self, name: str) -> Done:
        team = teams.create(name, self.admin)
        return Done(f"You are the admin of the new team {team.name}.", team=team)

    def on_revoke_token(self, name: str) -> Done:
        tokens.revoke(name, self.team, self.admin)
        return Done(f"The token {name} is revoked, and its sessions have ended.")

    def on_test_destination(self, name: str) -> Done:
        notifications.post_test(self.team, name, self.admin)
        return Done(f"A test is on its way to {name}. Reload to see how it fared.")

    def on_remove_destination(self, name: str) -> Done:
        notifications.remove_destination(self.team, name, self.admin)
        return Done(f"{name} is removed.")

    def on_allow_profile(self, name: str) -> Done:
        profiles.allow(self.team, name, self.admin)
        return Done(f"{self.team.name} may use the profile {name}.")

    def on_disallow_profile(self, name: str) -> Done:
        profiles.disallow(self.team, name, self.admin)
        return Done(f"{self.team.name} may no longer use the profile {name}.")


class Wall(AdminForm):
    name = Text()
    wall = Text()

    def on_require_wall(self, name: str, wall: str) -> Done:
        profiles.set_waiver(self.team, name, wall, "", self.admin, waived=False)
        return Done(f"The wall {wall} is required for {name}.")


_ACTIONS = {
    method.removeprefix("on_"): form
    for form in (*AdminForm.__subclasses__(), *Member.__subclasses__())
    for method in vars(form)
    if method.startswith("on_")
}


def carry_out(posted: QueryDict, team: Team, admin: User) -> Done:
    if (action := posted.get("action", "")) not in _ACTIONS:
        raise Invalid("The page is out of date. Reload it and try again.")
    form = _ACTIONS[action](posted, team, admin)
    if not form.is_valid():
        raise Invalid(" ".join(str(error) for errors in form.errors.values() for error in errors))
    done: Done = getattr(form, f"on_{action}")(*form.cleaned_data.values())
    return done
