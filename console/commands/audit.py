import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import UUID

import click
from django.conf import settings
from django.db import DatabaseError

from approvals.actions import checkpoints, disclosures, erasure, indexing, scrubbing
from approvals.audit import verify as verification
from approvals.audit.checks import Damage
from approvals.audit.stamped import Trust
from approvals.errors import Conflict, Invalid
from approvals.models import Request, Session
from approvals.queries import erasable, obstacles
from approvals.queries.access import System
from console.commands.audit_exports import export, pack
from console.commands.audit_keys import key
from console.commands.audit_retention import hold, retention
from console.commands.parameters import read_text
from console.commands.terminal import working
from console.templatetags.mayrun import counted
from mayrun._files.names import listed
from mayrun_verify import NotProven
from mayrun_verify.notes import keys_in
from mayrun_verify.stamps import MAX_STAMP_BYTES, authorities_in


@click.group(commands=[export, pack, key, retention, hold])
def audit() -> None:
    """Verify, sign, export, pack and erase the record."""


@audit.command()
@click.option(
    "--checkpoint",
    "paths",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A checkpoint that was kept elsewhere, or a folder of them. May be repeated.",
)
@click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="PUBLIC_KEY",
    help="Believe only this public key, or a file of them. May be repeated.",
)
@click.option(
    "--authority",
    "roots",
    multiple=True,
    metavar="FILE",
    help="Check the times of events against stamps from the authority with this root certificate. "
    "May be repeated.",
)
def verify(paths: tuple[Path, ...], keys: tuple[str, ...], roots: tuple[str, ...]) -> None:
    """Check the whole record. Exits 1 on damage.

    That is every event, and the rows and files that pages show.
    """
    try:
        trusted = [each for source in keys for each in keys_in(source)]
        authorities = [each for root in roots for each in authorities_in(root)]
    except NotProven as error:
        raise Invalid(str(error)) from None
    files = {f"The checkpoint {path}": path for path in _checkpoint_files(paths)}
    notes = {name: read_text(path) for name, path in files.items()}
    stamps = Trust(authorities, _stamps_beside(files)) if authorities else None
    try:
        with working("Checking the record") as progress:
            verified = verification.verify(notes, trusted, progress, stamps)
    except Damage as damage:
        _note(None)
        raise click.ClickException(f"The record is damaged. {damage}") from None
    _note(verified.events)
    click.echo(f"The record is intact: {verified.events:,} events, root {verified.root.hex()}")
    if verified.signed:
        covered = "all" if verified.signed == verified.events else f"the first {verified.signed:,}"
        whose = "your" if trusted else "the console's"
        click.echo(f"A checkpoint signed by {whose} key covers {covered} of them.")
    else:
        click.echo("No checkpoint covers any of them yet.")
    if times := verified.timeline:
        covered = "all" if times.covered == verified.events else f"the first {times.covered:,}"
        click.echo(f"Your authority's time stamps cover {covered} of them. {times.summary}")
    if verified.erased:
        click.echo(f"The content of {verified.erased:,} events was erased on the record.")
    if notes:
        click.echo(f"It agrees with every checkpoint given ({len(notes):,}).")
    else:
        click.echo("To rule out a rewrite by whoever holds the key, add --checkpoint FILE.")


@audit.command()
def checkpoint() -> None:
    """Sign the record now, send the checkpoint out, and print it."""
    signed = checkpoints.sign()
    checkpoints.send(signed)
    sys.stdout.buffer.writelines([signed.note.encode()])
    if signed.delivery_problem:
        raise Conflict(f"It was signed, but not sent. {signed.delivery_problem}")
    if signed.stamp_problem and settings.MAYRUN_STAMP_URL:
        raise Conflict(f"It was signed, but not stamped. {signed.stamp_problem}")


@audit.command()
@click.argument("subject", metavar="ID", type=click.UUID)
@click.option("--whole", is_flag=True, help="Include the parts that hold masked values.")
def receipt(subject: UUID, whole: bool) -> None:
    """Print the receipt of a request or a session.

    ID is in the address of its page. `mayrun-verify` checks the receipt offline.
    """
    sys.stdout.buffer.writelines(
        disclosures.issue_receipt(*_named_by(subject), System.OPERATOR, whole=whole)
    )


@audit.command()
@click.argument("subject", metavar="ID", type=click.UUID)
@click.option("--reason", required=True, help="It stays on the record, so name nobody in it.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def erase(subject: UUID, reason: str, yes: bool) -> None:
    """Erase the content of a request or a session, for good.

    ID is in the address of its page. Who did what, and when, stays on the record.
    """
    session, request = _named_by(subject)
    if obstacle := obstacles.to_erasure(session, request):
        raise Conflict(obstacle)
    if shared := list(erasable.shared_files(session, request)):
        click.echo("\n".join(_what_stays(shared)))
    if not yes:
        click.confirm("This cannot be undone. Erase it?", abort=True)
    with working("Erasing"):
        erasure.erase(session, request, reason, System.OPERATOR)
        is_scrubbed = scrubbing.scrub()
    later = "" if is_scrubbed else " The server overwrites its last traces when it can."
    click.echo(f"Erased.{later} Backups, exports and issued receipts still have it.")


@audit.command()
def reindex() -> None:
    """Build the search index again."""
    with working("Indexing"):
        indexing.rebuild()
    click.echo("The search index is rebuilt.")


def _what_stays(shared: Sequence[erasable.SharedFile]) -> Iterator[str]:
    """Each holder comes once, since a request holds every file that it could reach."""
    yield f"{counted(len(shared), 'file')} will stay: {listed(repr(each.name) for each in shared)}."
    holders: Counter[str] = Counter()
    for file in shared:
        holders.update(["the session's inputs"] * file.is_input)
        holders.update(f"request {each.id}" for each in file.requests)
        holders.update(f"session {each.id}" for each in file.sessions)
    named = [holder for holder, _ in holders.most_common(erasable.HOLDERS_NAMED)]
    has_more = len(holders) > len(named) or any(each.more for each in shared)
    yield "Held by:"
    yield from (f"  {holder}" for holder in [*named, *["and others"] * has_more])


def _checkpoint_files(paths: Iterable[Path]) -> Iterable[Path]:
    for path in paths:
        if not (found := sorted(path.glob("*.checkpoint")) if path.is_dir() else [path]):
            raise Invalid(f"{path} holds no .checkpoint file.")
        yield from found


def _stamps_beside(files: dict[str, Path]) -> Iterator[tuple[str, bytes]]:
    """A checkpoint has none if the authority was down until the next was signed."""
    for name, checkpoint_file in files.items():
        path = Path(f"{checkpoint_file}{checkpoints.STAMP_SUFFIX}")
        try:
            with path.open("rb") as file:
                yield name, file.read(MAX_STAMP_BYTES + 1)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise Invalid(f"{path} cannot be read: {error.strerror}.") from None


def _note(events: int | None) -> None:
    # A full disk must not hide the answer.
    with suppress(DatabaseError):
        checkpoints.note_verification(events)


def _named_by(subject: UUID) -> tuple[Session, Request | None]:
    if request := Request.objects.filter(id=subject).first():
        return request.session, request
    if session := Session.objects.filter(id=subject).first():
        return session, None
    raise Invalid(f"There is no request or session {subject}. Its page's address has the id.")
