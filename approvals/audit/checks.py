"""What every check of the record shares: how it compares, fails and tells its progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from django.core.exceptions import ObjectDoesNotExist

from approvals.audit.log import Entry
from approvals.audit.stored import Stored
from mayrun_verify.receipt import ERASURE, NEVER_ERASED

UNREADABLE = (AttributeError, LookupError, ObjectDoesNotExist, TypeError, ValueError)
# What is being checked, such as "events"; how many of them are done; and how many there are.
Progress = Callable[[str, int, int], None]


class Damage(Exception):
    """Something is not as it was recorded. The message names it."""


@contextmanager
def reading(subject: str) -> Iterator[None]:
    """A row that was edited by hand can hold anything at all."""
    try:
        yield
    except UNREADABLE as error:
        raise Damage(f"{subject} cannot be read: {error!r}.") from error


def unreported(subject: str, done: int, total: int) -> None:
    """For a caller with nobody to tell."""


def was_erased(events: Sequence[Stored], subject: str) -> bool:
    """Takes all of one subject's events. An erasure must be the last, and list just the others."""
    erasure = next((event for event in events if event.fields["kind"] == ERASURE), None)
    if erasure is None:
        return False
    others = [event.number for event in events[:-1]]
    if erasure is not events[-1] or erasure.fields["data"]["events"] != others:
        raise Damage(
            f"The erasure in event {erasure.number} does not list exactly the events of {subject}."
        )
    return True


def compare(
    entry: Entry | None, event: Stored | None, subject: str, *, is_erased: bool = False
) -> None:
    """Does the event that a row would make now match the one that was recorded?"""
    if event is None:
        kind = entry.kind if entry else "such"
        raise Damage(f"The record has no {kind} event for {subject}.")
    if entry is None:
        raise Damage(f"Event {event.number} records something that {subject} no longer shows.")
    recorded = event.fields | {name: value for name, (_, value) in event.values.items()}
    values = {n: v for n, v in entry.values.items() if n == NEVER_ERASED or not is_erased}
    for name, shown in (entry.fields | values).items():
        if recorded.get(name) != shown:
            raise Damage(f"Event {event.number} differs from what {subject} shows, in {name!r}.")
    if not is_erased and (lost := sorted(event.values.keys() - values.keys())):
        raise Damage(f"Event {event.number} differs from what {subject} shows, in {lost[0]!r}.")
