from pathlib import Path

import click

from approvals.actions import datasets
from approvals.actions.teams import DEFAULT_TEAM
from approvals.files import sources
from approvals.models import DatasetVersion, Team
from approvals.queries.datasets import amount_of, newest_versions, stored
from approvals.text import checked_name, fold_name
from console.commands.parameters import team_named, team_option
from console.commands.terminal import print_table, working

LEFT_OUT_NAMED = 20


@click.group()
def dataset() -> None:
    """Add large data once, for sessions to read at datasets/NAME/."""


@dataset.command()
@click.argument("name")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--team",
    "team_names",
    multiple=True,
    metavar="NAME",
    help=f"A team that may read it; repeatable. Without it, a new dataset is for the team "
    f"{DEFAULT_TEAM}, and a new version for the teams that had the last.",
)
@click.option(
    "--confidential",
    is_flag=True,
    help="Every result of its sessions waits for a person. Later versions stay confidential.",
)
def add(name: str, path: Path, team_names: tuple[str, ...], confidential: bool) -> None:
    """Add a folder or a file as a dataset, or as its next version.

    It can have up to 100,000 files and 1 TiB. Links, special files and files that may hold
    secrets are left out.
    """
    name = checked_name(name, "dataset")
    is_there = stored().filter(dataset__name=name).exists()
    teams = [team_named(each) for each in team_names or [DEFAULT_TEAM] * (not is_there)]
    with working("Listing the files"):
        source = sources.listed(path)
    for left_out, reason in sorted(source.left_out.items())[:LEFT_OUT_NAMED]:
        click.echo(f"Left out {left_out!r}: {reason}.", err=True)
    if (more := len(source.left_out) - LEFT_OUT_NAMED) > 0:
        click.echo(f"Left out {more:,} more.", err=True)
    with working("Storing") as progress:
        version, is_new = datasets.add(name, source, teams, confidential or None, progress)
    state = "is now at" if is_new else "has these contents already, as"
    click.echo(f"The dataset {name} {state} version {version.short}: {amount_of(version)}.")
    version.dataset.refresh_from_db()
    if version.dataset.is_confidential:
        click.echo("It is confidential: every result of its sessions waits for a person.")
    click.echo(f"Teams that may read it: {_teams(version) or 'none'}.")
    click.echo(f'A session with datasets=["{name}"] finds it at datasets/{name}/.')


@dataset.command("list")
@click.option("--versions", is_flag=True, help="Show older versions too, and each hash in full.")
def list_datasets(versions: bool) -> None:
    """Show each dataset, and the teams that may read it."""
    every = stored().select_related("dataset").order_by("dataset__name", "-id")
    rows = (
        [
            each.dataset.name,
            each.sha256 if versions else each.short,
            amount_of(each),
            f"{each.added_at:%Y-%m-%d %H:%M} UTC",
            "yes" if each.dataset.is_confidential else "no",
            _teams(each),
        ]
        for each in (every if versions else newest_versions())
    )
    print_table(
        ["name", "version", "contents", "added", "confidential", "teams"],
        rows,
        if_empty="There are no datasets. Add one with: mayrun dataset add NAME PATH",
    )


def _teams(version: DatasetVersion) -> str:
    return ", ".join(version.dataset.teams.order_by("name").values_list("name", flat=True))


@dataset.command()
@click.argument("name")
@team_option
def grant(name: str, team: Team) -> None:
    """Let a team read a dataset."""
    datasets.grant(name, team)
    click.echo(f"The team {team.name} may read the dataset {name}.")


@dataset.command()
@click.argument("name")
@team_option
def revoke(name: str, team: Team) -> None:
    """Stop a team from reading a dataset.

    Its requests that have not started are refused.
    """
    if not datasets.revoke(name, team):
        raise click.ClickException(
            f"The team {team.name} had no grant of {name}. `mayrun dataset list` shows who has."
        )
    click.echo(f"The team {team.name} may no longer read the dataset {name}.")


@dataset.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="New sessions are no longer confidential because of it.")
def confidential(name: str, undo: bool) -> None:
    """Make a dataset confidential.

    Its open sessions end, unless they are confidential already.
    """
    datasets.set_confidential(name, not undo)
    click.echo(f"The dataset {name} is {'not ' * undo}confidential.")


@dataset.command()
@click.argument("name")
def prune(name: str) -> None:
    """Delete the older versions that no open session has."""
    with working("Deleting"):
        count = datasets.prune(name)
    click.echo(f"Removed {count:,} older version{'s' * (count != 1)} of the dataset {name}.")
    if kept := stored().filter(dataset__name=fold_name(name)).count() - 1:
        click.echo(f"Kept {kept:,} that open sessions have. The page Now lists those sessions.")


@dataset.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete a dataset, with every version and grant.

    Its requests that have not started are refused. The record and receipts still verify.
    """
    with working("Deleting"):
        datasets.remove(name)
    click.echo(f"The dataset {name} is removed.")
