from approvals.audit.damage import Damage
from approvals.audit.log import Entry
from approvals.audit.stored import Stored
from mayrun_verify.receipt import NEVER_ERASED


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
