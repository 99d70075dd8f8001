import sys

import click

from approvals.audit import export as formats
from approvals.audit import verify as verification
from approvals.audit.damage import Damage
from approvals.models import Event
from console.commands.parameters import team_named

_FORMATS = {"jsonl": formats.json_lines, "csv": formats.csv_lines}


@click.group()
def audit() -> None:
    """Verify or export the record."""


@audit.command()
def verify() -> None:
    """Check every event, and the rows and files that pages show. Exits 1 on damage."""
    try:
        verified = verification.verify()
    except Damage as damage:
        raise click.ClickException(f"The record is damaged. {damage}") from None
    click.echo(f"The record is intact: {verified.events:,} events, root {verified.root.hex()}")


@audit.command()
@click.option("--format", "name", type=click.Choice(_FORMATS, False), default="jsonl")
@click.option("--team", metavar="NAME", help="Only this team's events.")
def export(name: str, team: str | None) -> None:
    """Write the events, with their content, to standard output."""
    events = Event.of_teams([team_named(team).id]) if team else Event.objects.all()
    for line in _FORMATS[name](events):
        sys.stdout.buffer.write(line.encode())
