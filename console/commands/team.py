import click

from approvals.actions import teams
from approvals.models import PolicyVersion, Role, Team
from approvals.queries.access import System, founder_of
from console.commands.parameters import team_named
from console.commands.terminal import print_table


@click.group()
def team() -> None:
    """Add, list, pause and resume teams."""


@team.command()
@click.argument("name")
def add(name: str) -> None:
    """Add a team, with the standard policy and the built-in profiles."""
    click.echo(f"Added the team {teams.create(name, System.OPERATOR).name}.")


@team.command()
@click.argument("name")
def adopt(name: str) -> None:
    """Accept a team that an admin started, with its users, tokens and policy.

    Until then, no command and no single sign-on adds to it.
    """
    adopted = team_named(name)
    teams.adopt(adopted)
    admins = adopted.memberships.filter(role=Role.ADMIN).order_by("user__name")
    names = ", ".join(admins.values_list("user__name", flat=True)) or "nobody"
    click.echo(f"The team {adopted.name} is adopted. It is administered by {names}.")


@team.command("list")
def list_teams() -> None:
    """Show each team and its policy."""
    print_table(
        ["name", "policy", "state"],
        (
            [
                each.name,
                PolicyVersion.in_force(each.id).name,
                _state(each),
            ]
            for each in Team.objects.all()
        ),
    )


@team.command()
@click.argument("names", nargs=-1)
def pause(names: tuple[str, ...]) -> None:
    """Pause these teams or, with no name, all.

    Running code is stopped, and nothing starts until the team is resumed.
    """
    for each in _chosen(names):
        teams.pause(each, System.OPERATOR)
        click.echo(f"{each.name} is paused.")


@team.command()
@click.argument("names", nargs=-1)
def resume(names: tuple[str, ...]) -> None:
    """Resume these teams or, with no name, all."""
    for each in _chosen(names):
        teams.resume(each, System.OPERATOR)
        click.echo(f"{each.name} is running.")


def _state(team: Team) -> str:
    state = f"paused by {team.paused_by}" if team.paused_by else "running"
    return f"{state}; started by {name}, not adopted" if (name := founder_of(team)) else state


def _chosen(names: tuple[str, ...]) -> list[Team]:
    return [team_named(name) for name in names] or list(Team.objects.all())
