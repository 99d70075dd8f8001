import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from approvals.actions import backups
from approvals.errors import Conflict, Invalid
from console.commands.terminal import working


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, allow_dash=True))
def backup(path: str) -> None:
    """Write the database, the stored files and the keys to a new FILE.

    With - for FILE, write to standard output. The console can go on serving.
    Whoever has the file can read everything and sign as it.
    """
    try:
        with _created(path) as target, working("Backing up"):
            made = backups.back_up(target)
    except OSError as error:
        raise Invalid(f"{path} cannot be written: {error.strerror}.") from None
    click.echo(f"Backed up {made.events:,} events.", err=True)
    if made.missing_files:
        raise Conflict(
            f"It lacks {made.missing_files:,} files that the console has lost. "
            "`mayrun audit verify` names the first."
        )


@contextmanager
def _created(path: str) -> Iterator[IO[bytes]]:
    if path == "-":
        yield sys.stdout.buffer
        return
    Path(path).touch(mode=0o600, exist_ok=False)
    try:
        with Path(path).open("wb") as target:
            yield target
            target.flush()
            os.fsync(target.fileno())
    except BaseException:
        Path(path).unlink()
        raise
