"""Who gets the next sandbox. No token keeps the others waiting, and few sandboxes are rebuilt.

A new sandbox costs as much as dozens of short runs. So when there are more busy sessions than
places, those that hold one go on, and the others get theirs within a bound.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

# A session that has sent nothing for so long is not about to.
BUSY_SECONDS = 2
# A run that has waited so long takes the sandbox of a busy session.
PATIENCE_SECONDS = 10


class Waiting(NamedTuple):
    run_id: UUID
    team_id: int
    token_id: int
    session_id: UUID
    needs_a_sandbox: bool = True
    seconds_waited: float = 0


@dataclass(frozen=True)
class Holder:
    """A session whose sandbox is between runs."""

    session_id: UUID
    token_id: int
    seconds_held: float
    seconds_idle: float
    has_a_kernel: bool = False


class Turn(NamedTuple):
    waiting: Waiting
    # The session whose sandbox must go first.
    evicts: UUID | None = None


class Places:
    """A runner's places at one moment. The caller passes each turn that it starts to `take`."""

    def __init__(self, count: int, running: Iterable[Waiting], idle: Iterable[Holder]) -> None:
        self._count = count
        self._idle = {each.session_id: each for each in idle}
        self._running: Counter[int] = Counter()
        self._in_use = 0
        for each in running:
            self.take(Turn(each))

    def take(self, turn: Turn) -> None:
        self._running[turn.waiting.token_id] += 1
        if turn.waiting.needs_a_sandbox:
            self._in_use += 1
            self._idle.pop(turn.evicts or turn.waiting.session_id, None)

    def in_turn(self, oldest_first: Sequence[Waiting]) -> Iterator[Turn]:
        """Tokens take turns, those that run least first."""
        ahead, ranks = self._running.copy(), {}
        for each in oldest_first:
            ranks[each] = ahead[each.token_id]
            ahead[each.token_id] += 1
        line = sorted(oldest_first, key=ranks.__getitem__)
        positions = {each.session_id: position for position, each in enumerate(line, 1)}
        # A quarter of the places stay free for other tokens, since a run cannot be interrupted.
        share = self._count - self._count // 4
        for each in line:
            if self._running.total() >= self._count:
                return
            if self._running[each.token_id] >= share:
                continue
            has_one = not each.needs_a_sandbox or each.session_id in self._idle
            if has_one or self._in_use + len(self._idle) < self._count:
                yield Turn(each)
            elif evicted := self._to_evict(each, positions):
                yield Turn(each, evicted.session_id)

    def _to_evict(self, newcomer: Waiting, positions: dict[UUID, int]) -> Holder | None:
        # Any other sandbox can be rebuilt, so a kernel goes last.
        idle = [*self._idle.values()]
        idle = [each for each in idle if not each.has_a_kernel] or idle
        unasked = [each for each in idle if each.session_id not in positions]
        if quiet := [each for each in unasked if each.seconds_idle >= BUSY_SECONDS]:
            return max(quiet, key=lambda each: each.seconds_idle)
        if newcomer.seconds_waited < PATIENCE_SECONDS:
            held = self._running + Counter(each.token_id for each in self._idle.values())
            idle = [each for each in idle if held[each.token_id] > held[newcomer.token_id] + 1]

        def order(holder: Holder) -> tuple[float, float]:
            return positions.get(holder.session_id, float("inf")), holder.seconds_held

        return max(idle, key=order, default=None)
