"""A tally counts a team's events in a span of the record, so that none can be left out later."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from mayrun_verify.receipt import Event

TALLY = "team.tallied"
NEVER = 2**62
_OPEN = ("held", "pending", "approved", "queued", "running", "awaiting_release")
# Tallies on the record count exactly these, so the list cannot change.
RULES = frozenset(
    {"team.created", "policy.adopted", "dataset.granted", "dataset.revoked"}
    | {f"profile.{each}" for each in ("allowed", "disallowed", "wall_waived", "wall_required")}
    | {f"user.{each}" for each in ("created", "role_set", "enabled", "disabled")}
    | {f"token.{each}" for each in ("created", "revoked", "expired")}
)


class Tally:
    """Takes one team's events in order, from the first after `after`."""

    def __init__(self, after: int) -> None:
        self.after = after
        self.events = self.rules = 0
        self.earliest = self.latest = ""
        self._hash = hashlib.sha256()

    def add(self, kind: str, at: str, leaf_hash: bytes) -> None:
        self.events += 1
        self.rules += kind in RULES
        self.earliest, self.latest = min(self.earliest or at, at), max(self.latest, at)
        self._hash.update(leaf_hash)

    def data(self, through: int) -> dict[str, Any]:
        return {
            "after": self.after,
            "through": through,
            "events": self.events,
            "rules": self.rules,
            "earliest": self.earliest,
            "latest": self.latest,
            "sha256": self._hash.hexdigest(),
        }


def is_needed(
    data: Mapping[str, Any], since: str | None, until: str | None, busy: Sequence[int]
) -> bool:
    """Whether a pack of the period must hold all that this tally counts.

    `busy` is the first and last number at which a request of the period was open, if any was. The
    times are those of the events themselves, so a clock that was set back hides nothing.
    """
    if busy and data["after"] < busy[1] and busy[0] <= data["through"]:
        return True
    return (since or "") <= data["latest"] and (until is None or data["earliest"] <= until)


def closed_at(events: Sequence[Event]) -> int:
    """The number of the event that gave a request its final status."""
    return next((e.number for e in events if e.fields["status"] not in (None, *_OPEN)), NEVER)


def is_current(fields: Mapping[str, Any]) -> bool:
    """It covers all that was recorded up to its own time. One of an earlier day does not."""
    return bool(fields["data"]["through"] == fields["number"] - 1)
