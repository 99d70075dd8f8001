"""Checks the record against itself and its checkpoints, and what pages show against the record."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from approvals.audit import dataset_rows, keys, leaves, rows, stamped, tallies
from approvals.audit.checks import Damage, Progress, reading, unreported
from approvals.audit.keys import Signer
from approvals.db import locks
from approvals.db.bulk import one_moment
from approvals.errors import Invalid
from approvals.models import Checkpoint, Event, EventKind
from mayrun_verify import NotProven
from mayrun_verify.notes import PublicKey, TreeHead, open_checkpoint
from mayrun_verify.stamps import Timeline

_LAST_SIGNED = "The last checkpoint signed"


@dataclass(frozen=True)
class Verified:
    events: int
    root: bytes
    erased: int
    # How many events a checkpoint vouches for. If keys were given, it is one that they signed.
    signed: int
    # What the time stamps show, if authorities were given.
    timeline: Timeline | None = None


def verify(
    checkpoints: Mapping[str, str] | None = None,
    trusted: Sequence[PublicKey] = (),
    progress: Progress = unreported,
    stamps: stamped.Trust | None = None,
) -> Verified:
    """Takes notes by name, and whose to believe. Raises Damage at the first thing that is wrong."""
    with locks.exclusive(locks.STORED_FILES), one_moment():
        # Before the first query takes the snapshot, so that it is not newer than the snapshot.
        last_signed = keys.last_signed()
        has_signed = Event.objects.filter(kind=EventKind.KEY_ADOPTED).exists()
        signer = Signer.load()
        if has_signed and not signer and not trusted:
            raise Damage("The signing key is missing. Restore it, or give its public key.")
        own = signer.public_keys if signer else tuple(trusted)
        if checkpoints and not (trusted or own):
            raise Invalid("This console has no signing key. Give the public key that you kept.")
        given = list(_heads((checkpoints or {}).items(), trusted or own, Invalid))
        if trusted and not given:
            given = list(_heads([_latest_note(last_signed)], trusted, Invalid))
        heads = [
            *given,
            *_heads([(_LAST_SIGNED, last_signed)] if last_signed else [], own),
            *_heads(_stored_notes({key.name for key in own}), own),
        ]
        passed = leaves.check_all(heads, progress)
        rows.check_all(progress)
        with reading("A tally"):
            tallies.check_all()
        with reading("A dataset"):
            dataset_rows.check_all(progress)
        stamped.check_stored()
        signed = max((head.size for _, head in (given if trusted else heads)), default=0)
        # Last, so that the damage itself is named if it can be.
        if signer or (has_signed and not checkpoints):
            with locks.exclusive("signing"):
                keys.ensure_last_signed_is_there(Signer.load())
        timeline = None
        if stamps:
            sizes = {name: head.size for name, head in given}
            notes = {name: (note, sizes[name]) for name, note in (checkpoints or {}).items()}
            timeline = stamped.check_times(stamps, notes, {key.name for key in own}, progress)
        return Verified(passed.events, passed.root, passed.erased, signed, timeline)


def _latest_note(last_signed: str) -> tuple[str, str]:
    """A key proves nothing until something is found that it signed."""
    if last_signed:
        return _LAST_SIGNED, last_signed
    if checkpoint := Checkpoint.objects.last():
        return "The stored checkpoint", checkpoint.note
    raise Invalid("There is no checkpoint to check the key against. Give one that you kept.")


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
