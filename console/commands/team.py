import click

from approvals.access import System
from approvals.actions import teams
from approvals.models import Team
from console.commands.parameters import team_named


@click.group()
def team() -> None:
    """Add, list, pause and resume teams."""


@team.command()
@click.argument("name")
def add(name: str) -> None:
    """Add a team, with the standard policy and the default profile."""
    click.echo(f"Added the team {teams.create(name, System.OPERATOR).name}.")


@team.command("list")
def list_teams() -> None:
    """Show each team and its policy."""
    for each in Team.objects.all():
        paused = f"\tpaused by {each.paused_by}" if each.paused_by else ""
        click.echo(f"{each.name}\t{each.policies.latest().name}{paused}")


@team.command()
@click.argument("names", nargs=-1)
def pause(names: tuple[str, ...]) -> None:
    """Stop what is running and start nothing new, in these teams or in all."""
    for each in _chosen(names):
        teams.pause(each, System.OPERATOR)
        click.echo(f"{each.name} is paused.")


@team.command()
@click.argument("names", nargs=-1)
def resume(names: tuple[str, ...]) -> None:
    """Undo a pause, in these teams or in all."""
    for each in _chosen(names):
        teams.resume(each, System.OPERATOR)
        click.echo(f"{each.name} is running.")


def _chosen(names: tuple[str, ...]) -> list[Team]:
    return [team_named(name) for name in names] or list(Team.objects.all())
