import click

from approvals.actions import checkpoints
from approvals.audit.keys import Signer


@click.group()
def key() -> None:
    """Show or replace the key that signs checkpoints."""


@key.command()
@click.option("--all", "with_retired", is_flag=True, help="Retired keys too, newest first.")
def show(with_retired: bool) -> None:
    """Print the public key.

    Hand it to auditors yourself, not through the console.
    """
    if Signer.load() is None:
        checkpoints.sign()
    _print_keys(with_retired)


@key.command()
def rotate() -> None:
    """Sign with a new key from now on, and print it.

    Old receipts still need the old public key.
    """
    checkpoints.send(checkpoints.rotate_key())
    _print_keys(with_retired=False)


@key.command()
@click.confirmation_option(
    prompt="Auditors will see a break in the record's signatures. Go on?", help="Do not ask."
)
def restart() -> None:
    """Sign under a new name and key, and print the key.

    This is for after a lost key or a restored backup.
    """
    checkpoints.send(checkpoints.restart())
    _print_keys(with_retired=False)


def _print_keys(with_retired: bool) -> None:
    signer = Signer.load()
    for each in signer.public_keys[: None if with_retired else 1] if signer else ():
        click.echo(each)
