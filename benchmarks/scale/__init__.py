"""What size and crowds cost. Each module's `rows` times some work beside its baseline."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    measured: str
    baseline: str
    # The first against the second, in the target's own unit.
    result: str
    target: str
