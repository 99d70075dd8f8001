import click

from approvals.access import System
from approvals.actions import teams
from approvals.models import PolicyVersion, Team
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


@team.command("list")
def list_teams() -> None:
    """Show each team and its policy."""
    print_table(
        ["name", "policy", "state"],
        (
            [
                each.name,
                PolicyVersion.in_force(each.id).name,
                f"paused by {each.paused_by}" if each.paused_by else "running",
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


def _chosen(names: tuple[str, ...]) -> list[Team]:
    return [team_named(name) for name in names] or list(Team.objects.all())
