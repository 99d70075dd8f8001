"""The commands that take requests out of the record: `export` and `pack`."""

import shlex
import sys
from collections.abc import Callable
from typing import Any

import click

from approvals.actions import disclosures, indexing, packs
from approvals.actions.disclosures import Format, Rows
from approvals.audit.keys import Signer
from approvals.models import Team
from approvals.queries.access import System
from approvals.search.lookup import FINDINGS, OUTCOMES, Search
from console.commands.parameters import new_file, team_named
from console.commands.terminal import working
from console.pages.audit_filters import RequestFilters
from console.templatetags.mayrun import counted
from console.visible import visible

_FILTERS = (
    click.option("--team", metavar="NAME", help="Only this team's."),
    click.option("--search", "q", metavar="WORDS", help="What you would type in the search box."),
    click.option("--file", metavar="NAME|SHA256", help="Requests that had this file."),
    click.option("--opened", is_flag=True, help="Only runs that opened that file."),
    click.option("--session", metavar="TITLE|ID", help="Requests of this session."),
    click.option("--since", metavar="DAY", help="The first day in UTC, such as 2026-03-01."),
    click.option("--until", metavar="DAY", help="The last day in UTC. 2026-Q1 means its end."),
    click.option("--agent", metavar="NAME", help="Requests made with this token."),
    click.option("--reviewer", metavar="NAME", help="Requests that this user decided."),
    click.option("--outcome", metavar="OUTCOME", help=f"One of {', '.join(OUTCOMES)}."),
    click.option("--finding", metavar="CATEGORY", help=f"One of {', '.join(FINDINGS)}."),
)


def _with_filters(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_FILTERS):
        command = option(command)
    return command


@click.command()
@click.option(
    "--format",
    "file_format",
    type=click.Choice(Format, False),
    default="jsonl",
    show_default=True,
    help="JSON Lines, or CSV.",
)
@click.option(
    "--rows",
    type=click.Choice(Rows, False),
    default="events",
    show_default=True,
    help="What a row is.",
)
@_with_filters
@click.option("--whole", is_flag=True, help="Give the real values, in place of placeholders.")
def export(file_format: Format, rows: Rows, team: str | None, whole: bool, **asked: Any) -> None:
    """Print the record or, with a filter, the requests that match."""
    search, by = _search(team, asked), System.OPERATOR
    sys.stdout.buffer.writelines(
        disclosures.export_record(
            search, file_format, rows, by, whole_console=not team, whole=whole
        )
    )


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, allow_dash=True))
@_with_filters
def pack(path: str, team: str | None, **asked: Any) -> None:
    """Write a signed evidence pack of a period or a search to a new FILE, which is a ZIP archive.

    With - for FILE, write to standard output. `mayrun-verify` checks the pack offline.
    """
    search = _search(team, asked)
    with new_file(path) as file, working("Making the pack") as progress:
        written = packs.write(search, System.OPERATOR, file, progress)
    signer = Signer.load()
    assert signer
    click.echo(f"The pack has {counted(written.requests, 'request')}. To check it:", err=True)
    name = "FILE" if path == "-" else shlex.quote(path)
    click.echo(f"  mayrun-verify {name} --key {signer.public_key}", err=True)


def _search(team: str | None, asked: dict[str, Any]) -> Search:
    teams = [team_named(team)] if team else list(Team.objects.all())
    search = RequestFilters(asked, teams).search()
    # Hints count what the index has, and no server may be running to keep it.
    if search.terms:
        indexing.catch_up()
    for hint in search.hints:
        click.echo(visible(hint), err=True)
    return search
