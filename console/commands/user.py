import sys

import click

from approvals.actions import people, totp
from approvals.models import Role, Team, User
from approvals.queries.access import System
from approvals.text import checked_name
from console.commands.parameters import new_team_option, team_option, user_named
from console.commands.terminal import print_table

_roles = click.Choice(Role.values, case_sensitive=False)
_password_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input, not a prompt."
)


@click.group()
def user() -> None:
    """Add users and set their roles and passwords."""


@user.command()
@click.argument("name")
@click.option(
    "--role",
    type=_roles,
    default="reviewer",
    show_default=True,
    help="Reviewers decide, auditors only read, and admins do both and manage the team.",
)
@new_team_option
@_password_option
def add(name: str, role: str, team: Team, password_stdin: bool) -> None:
    """Add a user to a team, and ask for their password."""
    checked_name(name, "user")  # Before anyone types a password twice.
    added = people.add_user(name, _password(password_stdin), team, Role(role), System.OPERATOR)
    click.echo(f"Added {added.name} to the team {team.name} as {role}.")


@user.command("role")
@click.argument("name")
@click.argument("role", type=click.Choice([*Role.values, "none"], case_sensitive=False))
@team_option
def set_role(name: str, role: str, team: Team) -> None:
    """Give a user a role in a team, or take them out of it."""
    chosen = None if role == "none" else Role(role)
    people.set_role(user_named(name), team, chosen, System.OPERATOR)
    click.echo(f"The role of {name} in the team {team.name} is now {role}.")


@user.command()
@click.argument("name")
@_password_option
def password(name: str, password_stdin: bool) -> None:
    """Set a user's password, and sign them out everywhere."""
    people.set_password(user_named(name), _password(password_stdin), System.OPERATOR)
    click.echo(f"The password of {name} is set.")


@user.command()
@click.argument("name")
def disable(name: str) -> None:
    """Sign a user out, keep them out, and revoke their tokens.

    Their name stays on the record.
    """
    people.set_active(user_named(name), False, System.OPERATOR)
    click.echo(f"{name} is disabled, and their tokens are revoked.")


@user.command()
@click.argument("name")
def enable(name: str) -> None:
    """Let a disabled user sign in again."""
    people.set_active(user_named(name), True, System.OPERATOR)
    click.echo(f"{name} is enabled.")


@user.command("reset-totp")
@click.argument("name")
def reset_totp(name: str) -> None:
    """Reset a user's two-step sign-in.

    Their app and recovery codes stop working, and they are signed out.
    """
    totp.reset(user_named(name), System.OPERATOR)
    click.echo(f"{name} is signed out, and their app and recovery codes no longer work.")


@user.command("require-totp")
@click.option("--off", is_flag=True, help="Make it optional again.")
@team_option
def require_totp(off: bool, team: Team) -> None:
    """Require two-step sign-in of those who use a password."""
    totp.set_required(team, not off, System.OPERATOR)
    click.echo(f"Two-step sign-in is {'optional' if off else 'required'} in the team {team.name}.")


@user.command("list")
def list_users() -> None:
    """Show each user's teams and roles."""
    users = User.objects.prefetch_related("memberships__team", "authenticator_set")
    print_table(
        ["name", "signs in with", "roles"],
        (
            [
                each.name,
                _means(each),
                ", ".join(f"{m.role} in {m.team.name}" for m in each.memberships.all()),
            ]
            for each in users.order_by("name")
        ),
        "There are no users. Add one with `mayrun user add NAME --role admin`.",
    )


def _means(user: User) -> str:
    if not user.is_active:
        return "nothing: disabled"
    if not user.is_local:
        return "single sign-on"
    return "two-step" if user.has_totp else "password"


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
