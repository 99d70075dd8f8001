from collections.abc import Iterable
from pathlib import Path

import click

from approvals.actions import profiles
from approvals.errors import Invalid
from approvals.models import AllowedProfile, ProfileVersion, Team
from approvals.queries.access import System
from console.commands.parameters import read_text, team_option
from console.commands.terminal import print_table
from console.templatetags.mayrun import mebibytes
from sandbox.extras import MissingExtra
from sandbox.profiles import InvalidProfile, parse_profile


@click.group()
def profile() -> None:
    """Define sandbox profiles, and say which teams may use them."""


@profile.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--name", metavar="NAME", help="The profile's name, if not the file's.")
def add(file: Path, name: str | None) -> None:
    """Define or replace a profile, from a TOML file."""
    try:
        parsed = parse_profile(name or file.stem, read_text(file).encode())
    except InvalidProfile as error:
        raise Invalid(str(error)) from None
    version = profiles.define(parsed, System.OPERATOR)
    click.echo(f"The profile {version.name} is defined.")
    _warn_of_missing_extras([version])
    if not AllowedProfile.objects.filter(name=version.name).exists():
        click.echo(f"Let a team use it with: mayrun profile allow {version.name}")


@profile.command("list")
def list_profiles() -> None:
    """Show each profile, and the teams that may use it."""
    versions = ProfileVersion.objects.filter(is_current=True)
    print_table(["name", "backend", "memory", "cpus", "teams", "runs on"], map(_row, versions))
    _warn_of_missing_extras(versions)


def _warn_of_missing_extras(versions: Iterable[ProfileVersion]) -> None:
    """Not an error, since the runner may be another install."""
    for version in versions:
        try:
            version.profile.description.ensure_installed()
        except MissingExtra as error:
            click.echo(f"This install cannot run the profile {version.name}. {error}", err=True)


def _row(version: ProfileVersion) -> list[str]:
    defined, limits = version.profile, version.profile.limits
    allowed = AllowedProfile.objects.filter(name=version.name).order_by("team__name")
    caps = [mebibytes(limits.memory_mib), f"{limits.cpus:g}"]
    if defined.is_containerless:
        caps = ["", ""]
    place = [
        defined.runs_on,
        defined.runtime and f"runtime: {defined.runtime}",
        "NO SANDBOX" * defined.has_no_walls,
        f"can grant: {', '.join(defined.network.hosts)}" if defined.network else "",
    ]
    teams = ", ".join(each.team.name for each in allowed)
    return [version.name, defined.backend, *caps, teams, "; ".join(filter(None, place))]


@profile.command()
@click.argument("name")
@team_option
def allow(name: str, team: Team) -> None:
    """Let a team use a profile."""
    profiles.allow(team, name.lower(), System.OPERATOR)
    click.echo(f"The team {team.name} may use the profile {name}.")


@profile.command()
@click.argument("name")
@team_option
def disallow(name: str, team: Team) -> None:
    """Stop a team from using a profile."""
    profiles.disallow(team, name.lower(), System.OPERATOR)
    click.echo(f"The team {team.name} may not use the profile {name}.")


@profile.command()
@click.argument("name")
@click.argument("wall")
@click.option("--reason", default="", help="Why it may be missing. This goes on the record.")
@click.option("--undo", is_flag=True, help="Require the wall again.")
@team_option
def waive(name: str, wall: str, reason: str, undo: bool, team: Team) -> None:
    """Let a team use a profile although a wall does not hold.

    `mayrun doctor` names the walls.
    """
    profiles.set_waiver(team, name.lower(), wall, reason, System.OPERATOR, waived=not undo)
    click.echo(f"The wall {wall} of {name} is {'required' if undo else 'waived'} for {team.name}.")
