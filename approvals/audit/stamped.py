"""Verify's pass over time stamps. It relies on the pass over the tree, so it comes after that."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from cryptography.x509 import Certificate

from approvals.audit import proofs
from approvals.audit.checks import Damage, Progress, reading
from approvals.errors import Invalid
from approvals.models import Checkpoint, Event
from mayrun_verify import NotProven
from mayrun_verify.notes import TreeHead
from mayrun_verify.stamps import Timeline, claimed_time, stamped_time

ROWS_A_STEP = 200
EVENTS_A_STEP = 10_000


@dataclass(frozen=True)
class Trust:
    """Whose stamps to believe, and the stamps of given checkpoints, by the checkpoint's name."""

    authorities: Sequence[Certificate]
    # Read once, and one at a time: a year's folder has hundreds of megabytes of them.
    given: Iterable[tuple[str, bytes]] = ()


def check_stored() -> None:
    """What can be checked with no authority: that pages show what each stamp says."""
    with reading("A stored time stamp"):
        for checkpoint in _stored():
            try:
                time = claimed_time(checkpoint.stamp or b"", checkpoint.note)
            except NotProven as fault:
                raise Damage(f"{_name_of(checkpoint)} has a damaged stamp. {fault}") from None
            size = checkpoint.note.split("\n")[1]
            if (time, size) != (checkpoint.stamped_at, str(checkpoint.size)):
                raise Damage(
                    f"{_name_of(checkpoint)} is filed under another time or size than was stamped."
                )


def check_times(
    trust: Trust, given: Mapping[str, tuple[str, int]], origins: Collection[str], progress: Progress
) -> Timeline:
    """`given` has the note and the size of each checkpoint that the tree was checked against."""
    stamps = chain(
        ((name, stamp, *given[name]) for name, stamp in trust.given),
        _of_this_tree(origins, progress),
    )
    timeline = Timeline(_believed(stamps, trust.authorities))
    if not timeline.stamps:
        raise Invalid(
            "No checkpoint has a time stamp. The console gets them from MAYRUN_STAMP_URL, and "
            "writes each beside its checkpoint, as NAME.checkpoint.tsr."
        )
    for start in range(0, timeline.covered, EVENTS_A_STEP):
        step = Event.objects.filter(number__gt=start, number__lte=start + EVENTS_A_STEP)
        try:
            for number, at in step.values_list("number", "at"):
                timeline.check(number, at)
        except NotProven as fault:
            raise Damage(str(fault)) from None
        progress("times", min(start + EVENTS_A_STEP, timeline.covered), timeline.covered)
    return timeline


def _stored() -> Iterator[Checkpoint]:
    """With no open cursor, which a failed check would leave behind its transaction."""
    stamped = Checkpoint.objects.exclude(stamp=None, stamped_at=None)
    step = list(stamped[:ROWS_A_STEP])
    while step:
        yield from step
        step = list(stamped.filter(id__gt=step[-1].id)[:ROWS_A_STEP])


def _of_this_tree(
    origins: Collection[str], progress: Progress
) -> Iterator[tuple[str, bytes, str, int]]:
    """The stamp vouches for the root, so it does not matter which key signed the note."""
    size, total = proofs.record_size(), Checkpoint.objects.exclude(stamp=None).count()
    for done, checkpoint in enumerate(_stored(), 1):
        progress("time stamps", done, total)
        root = proofs.tree_at(checkpoint.size).root if checkpoint.size <= size else b""
        head = TreeHead(checkpoint.origin, checkpoint.size, root)
        if root and checkpoint.note.startswith(head.text):
            yield _name_of(checkpoint), checkpoint.stamp or b"", checkpoint.note, head.size
        # One from before a restart of the key may be of a history that was given up.
        elif checkpoint.origin in origins:
            raise Damage(f"{_name_of(checkpoint)} was stamped for another history than this one.")


def _believed(
    stamps: Iterable[tuple[str, bytes, str, int]], authorities: Sequence[Certificate]
) -> Iterator[tuple[int, datetime]]:
    for name, stamp, note, size in stamps:
        try:
            yield size, stamped_time(stamp, note, authorities)
        # Like a wrong key, a wrong root says nothing against the record.
        except NotProven as fault:
            raise Invalid(f"{name} has a stamp that cannot be believed. {fault}") from None


def _name_of(checkpoint: Checkpoint) -> str:
    return f"The stored checkpoint of {checkpoint.size:,} events"
