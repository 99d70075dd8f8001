"""Who gets the next free sandbox. One busy token must not keep the others waiting."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID


@dataclass(frozen=True)
class Waiting:
    run_id: UUID
    team_id: int
    token_id: int


def in_turn(
    oldest_first: Sequence[Waiting], running: Counter[int], places: int
) -> Iterator[Waiting]:
    """Tokens take turns, those that run least first. The caller counts what it starts."""
    ahead, turns = running.copy(), {}
    for each in oldest_first:
        turns[each] = ahead[each.token_id]
        ahead[each.token_id] += 1
    # A quarter of the places stay free for other tokens, since a run cannot be interrupted.
    share = places - places // 4
    for each in sorted(oldest_first, key=turns.__getitem__):
        if running.total() < places and running[each.token_id] < share:
            yield each
