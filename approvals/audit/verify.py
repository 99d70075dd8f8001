"""Checks the record against itself and its checkpoints, and what pages show against the record."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connection, transaction

from approvals import locks
from approvals.audit import keys, leaves, rows
from approvals.audit.damage import Damage, reading
from approvals.audit.keys import Signer
from approvals.errors import Invalid
from approvals.models import Checkpoint, Event
from mayrun_verify.errors import NotProven
from mayrun_verify.notes import PublicKey, TreeHead, open_checkpoint


@dataclass(frozen=True)
class Verified:
    events: int
    root: bytes
    erased: int
    # How many events the newest checkpoint vouches for.
    signed: int


def verify(
    checkpoints: Mapping[str, str] | None = None, trusted: Sequence[PublicKey] = ()
) -> Verified:
    """Takes notes by name, and whose to believe. Raises Damage at the first thing that is wrong."""
    with locks.exclusive(locks.STORED_FILES), _one_moment():
        # Before the first query takes the snapshot, so that it is not newer than the snapshot.
        last_signed = keys.last_signed()
        has_signed = Event.objects.filter(kind="key.adopted").exists()
        signer = Signer.load()
        if has_signed and not signer and not trusted:
            raise Damage("The signing key is missing. Restore it, or give its public key.")
        own = signer.public_keys if signer else tuple(trusted)
        if checkpoints and not (trusted or own):
            raise Invalid("This console has no signing key. Give the public key with --key.")
        heads = [
            *_heads((checkpoints or {}).items(), trusted or own, Invalid),
            *_heads([("The last checkpoint signed", last_signed)] if last_signed else [], own),
            *_heads(_stored_notes({key.name for key in own}), own),
        ]
        passed = leaves.check_all(heads)
        rows.check_all()
        signed = max((head.size for _, head in heads), default=0)
        return Verified(passed.events, passed.root, passed.erased, signed)


def _stored_notes(origins: set[str]) -> Iterator[tuple[str, str]]:
    """The newest is enough: it vouches for every event that an older one does."""
    with reading("A stored checkpoint"):
        if checkpoint := Checkpoint.objects.filter(origin__in=origins).last():
            if checkpoint.note.split("\n")[1] != str(checkpoint.size):
                raise Damage("The stored checkpoint is filed under another size than its own.")
            yield "The stored checkpoint", checkpoint.note


def _heads(
    notes: Iterable[tuple[str, str]], trusted: Sequence[PublicKey], fault: type[Exception] = Damage
) -> Iterator[tuple[str, TreeHead]]:
    for name, note in notes:
        try:
            yield name, open_checkpoint(note, trusted)
        except NotProven as error:
            raise fault(f"{name} cannot be believed. {error}") from None


@contextmanager
def _one_moment() -> Iterator[None]:
    """Read one snapshot, without holding up a running console."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        # `atomic` would take SQLite's write lock.
        with connection.cursor() as cursor:
            cursor.execute("SAVEPOINT verify")
            try:
                yield
            finally:
                cursor.execute("RELEASE verify")
