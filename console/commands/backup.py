import click

from approvals.actions import backups
from approvals.errors import Conflict
from console.commands.parameters import new_file
from console.commands.terminal import working


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, allow_dash=True))
def backup(path: str) -> None:
    """Write the database, the stored files and the keys to a new FILE.

    With - for FILE, write to standard output. The console can go on serving.
    Whoever has the file can read everything and sign as it.
    """
    with new_file(path) as target, working("Backing up"):
        made = backups.back_up(target)
    click.echo(f"Backed up {made.events:,} events.", err=True)
    if made.missing_files:
        raise Conflict(
            f"It lacks {made.missing_files:,} files that the console has lost. "
            "`mayrun audit verify` names the first."
        )
