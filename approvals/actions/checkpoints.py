"""Signs the record, has that stamped, and sends it to where the console cannot take it back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
from django.conf import settings
from django.db import DatabaseError

from approvals.actions.writing import writing
from approvals.audit import authority, keys, proofs
from approvals.audit.checks import Damage
from approvals.audit.keys import Signer
from approvals.audit.log import Entry, record
from approvals.db import locks
from approvals.errors import Conflict
from approvals.models import Checkpoint, Event, EventKind, Verification
from approvals.queries.access import System
from mayrun_verify import NotProven
from mayrun_verify.notes import TreeHead, open_checkpoint

WEBHOOK_SECONDS = 10
STAMP_SECONDS = 10
# While a person waits for a receipt or a pack.
QUICK_STAMP_SECONDS = 3
# While the console stops.
LAST_STAMP_SECONDS = 2
STAMP_SUFFIX = ".tsr"


def sign() -> Checkpoint:
    """A checkpoint of every event so far. If the last one is that, it is returned."""
    with _signing():
        signer = _signer()
        _announce(signer)
        return _sign(signer)


def rotate_key() -> Checkpoint:
    """Both keys sign the checkpoint that holds the change. The old secret is then gone."""
    with _signing():
        old = _signer()
        _announce(old)
        _sign(old)
        new = old.successor()
        new.save()
        _announce(new)
        return _sign(new, old)


def restart() -> Checkpoint:
    """After a lost key or a restored backup. The new origin shows everyone the break."""
    with _signing():
        signer = Signer.new()
        keys.last_signed_file().unlink(missing_ok=True)
        signer.save()
        _announce(signer)
        return _sign(signer)


def stamp(checkpoint: Checkpoint, seconds: float = QUICK_STAMP_SECONDS) -> Checkpoint:
    """Fills in its `stamp`, or else its `stamp_problem`. Call it outside any lock or transaction.

    With no authority it does nothing. The first stamp to be stored stays.
    """
    if not settings.MAYRUN_STAMP_URL or checkpoint.stamp:
        return checkpoint
    try:
        given = authority.ask(checkpoint.note, seconds)
        found = {"stamp": given.der, "stamped_at": given.time, "stamp_problem": ""}
    except authority.NotStamped as problem:
        found = {"stamp_problem": str(problem)}
    # On a full disk, the checkpoint is only unstamped.
    with suppress(DatabaseError):
        if found != {"stamp_problem": checkpoint.stamp_problem}:
            with writing():
                Checkpoint.objects.filter(id=checkpoint.id, stamp=None).update(**found)
        checkpoint.refresh_from_db(fields=["stamp", "stamped_at", "stamp_problem"])
    return checkpoint


def send(checkpoint: Checkpoint) -> None:
    """The stamp comes last, so that a slow authority holds up no destination."""
    deliver(checkpoint)
    stamp_delivered(checkpoint)


def stamp_delivered(checkpoint: Checkpoint, seconds: float = STAMP_SECONDS) -> None:
    """Has it stamped, and puts the stamp beside it in the folder."""
    if checkpoint.stamp:
        return
    stamp(checkpoint, seconds)
    if "folder" in checkpoint.sent_to and (problems := _deliver_stamp(checkpoint)):
        _note_delivery(checkpoint, checkpoint.sent_to, [checkpoint.delivery_problem, *problems])


def deliver(checkpoint: Checkpoint) -> None:
    """A checkpoint vouches for all that earlier ones did, so only the latest need be retried."""
    destinations: dict[str, tuple[object, Callable[[Checkpoint], None]]] = {
        "folder": (settings.MAYRUN_CHECKPOINT_FOLDER, _write_to_folder),
        "webhook": (settings.MAYRUN_CHECKPOINT_WEBHOOK, _post_to_webhook),
    }
    sent_to, problems = list(checkpoint.sent_to), []
    for kind, (configured, hand_over) in destinations.items():
        if not configured or kind in sent_to:
            continue
        # The address may hold a secret, so no message repeats it.
        try:
            hand_over(checkpoint)
            sent_to.append(kind)
        except OSError as error:
            problems.append(f"The {kind} did not take it: {error.strerror}.")
        except httpx.HTTPStatusError as error:
            problems.append(f"The webhook answered HTTP {error.response.status_code}.")
        except httpx.HTTPError as error:
            problems.append(f"The webhook did not answer: {type(error).__name__}.")
    if "folder" in sent_to:
        problems += _deliver_stamp(checkpoint)
    _note_delivery(checkpoint, sent_to, problems)


@writing()
def note_verification(events: int | None) -> None:
    Verification.objects.create(events=events)


@contextmanager
def _signing() -> Iterator[None]:
    try:
        with locks.exclusive("signing"):
            yield
    except (Damage, NotProven) as damage:
        raise Conflict(
            f"The record will not be signed. {damage} To find the damage, press Verify now on the "
            "Integrity page. To go on from the record as it is, as after restoring a backup, the "
            "operator can run `mayrun audit key restart`."
        ) from None
    except OSError as error:
        raise Conflict(
            f"The folder of the signing key cannot be written: {error.strerror}. "
            "The operator can mend it, or set MAYRUN_SIGNING_KEY."
        ) from None


def _signer() -> Signer:
    if signer := Signer.load():
        return signer
    if _last_announcement():
        raise Conflict(
            f"The signing key {settings.MAYRUN_SIGNING_KEY} is missing. "
            "The operator can restore it, or run `mayrun audit key restart`."
        )
    signer = Signer.new()
    signer.save()
    return signer


def _last_announcement() -> Event | None:
    return Event.objects.filter(kind=EventKind.KEY_ADOPTED).last()


def _announce(signer: Signer) -> None:
    # Before anything is appended: a record that was cut short must stay as it was found.
    _last_head(signer)
    last = _last_announcement()
    previous = last.fields["data"]["key"] if last else None
    if previous != str(signer.public_key):
        data = {"key": str(signer.public_key), "previous": previous}
        with writing():
            record(Entry(kind=EventKind.KEY_ADOPTED, by=System.OPERATOR, data=data))


def _last_head(signer: Signer) -> TreeHead | None:
    keys.ensure_last_signed_is_there(signer)
    if not (note := keys.last_signed()):
        return None
    head = open_checkpoint(note, signer.public_keys)
    if proofs.record_size() < head.size or proofs.tree_at(head.size).root != head.root:
        raise Damage(f"It no longer holds the {head.size:,} events that were signed before.")
    return head


def _sign(signer: Signer, *cosigners: Signer) -> Checkpoint:
    """Grows the last signed tree leaf by leaf, so that no two checkpoints can disagree."""
    last = _last_head(signer)
    growing = proofs.tree_at(last.size if last else 0)
    newer = Event.objects.filter(number__gt=growing.size).values_list("body", "hashes")
    for body, hashes in newer.iterator():
        if growing.append(bytes(body)) != bytes(hashes):
            raise Damage(f"Event {growing.size} does not match its hash.")
    text = TreeHead(signer.origin, growing.size, growing.root).text
    note = text + "\n" + "".join(each.signature_line(text) for each in (signer, *cosigners))
    latest = Checkpoint.objects.last()
    if latest and latest.note.startswith(note):
        return latest
    keys.replace_file(keys.last_signed_file(), note)
    if signer.is_unused:
        replace(signer, is_unused=False).save()
    with writing():
        return Checkpoint.objects.create(origin=signer.origin, size=growing.size, note=note)


def file_name(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.origin.rpartition('/')[2]}-{checkpoint.size:012}.checkpoint"


def _write_to_folder(checkpoint: Checkpoint) -> None:
    _write_once(file_name(checkpoint), checkpoint.note)


def _deliver_stamp(checkpoint: Checkpoint) -> list[str]:
    """Gives what went wrong."""
    try:
        if settings.MAYRUN_CHECKPOINT_FOLDER and checkpoint.stamp:
            _write_once(file_name(checkpoint) + STAMP_SUFFIX, bytes(checkpoint.stamp))
    except OSError as error:
        return [f"The folder did not take its time stamp: {error.strerror}."]
    return []


def _note_delivery(checkpoint: Checkpoint, sent_to: list[str], problems: list[str]) -> None:
    problem = " ".join(filter(None, problems))
    if (sent_to, problem) != (checkpoint.sent_to, checkpoint.delivery_problem):
        checkpoint.sent_to, checkpoint.delivery_problem = sent_to, problem
        with writing():
            checkpoint.save(update_fields=["sent_to", "delivery_problem"])


def _write_once(name: str, content: str | bytes) -> None:
    # It is not created: a share that is not mounted must not look like a delivery.
    path = Path(str(settings.MAYRUN_CHECKPOINT_FOLDER)).expanduser() / name
    if not path.exists():
        keys.replace_file(path, content, mode=0o444)


def _post_to_webhook(checkpoint: Checkpoint) -> None:
    httpx.post(
        settings.MAYRUN_CHECKPOINT_WEBHOOK,
        content=checkpoint.note.encode(),
        headers={"Content-Type": "text/plain; charset=utf-8"},
        timeout=WEBHOOK_SECONDS,
    ).raise_for_status()
