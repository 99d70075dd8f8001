from typing import IO

import click

from approvals.actions import backups
from approvals.errors import Invalid
from console.commands.audit import verify
from console.commands.terminal import working


@click.command()
@click.argument("source", metavar="FILE", type=click.File("rb"))
@click.pass_context
def restore(context: click.Context, source: IO[bytes]) -> None:
    """Fill an empty console from a backup, and verify it.

    With DATABASE_URL or MAYRUN_STORAGE_URL set, this moves it to PostgreSQL or a bucket.
    """
    try:
        with working("Restoring"):
            ended = backups.restore(source)
    except OSError as error:
        raise Invalid(f"Nothing was restored: {error.strerror or error}.") from None
    click.echo(f"Restored. Open sessions were ended ({ended:,}), so that nothing runs twice.")
    click.echo("Repeat any erasure, revocation or change of role that came after the backup.")
    context.invoke(verify)
