"""Whose call is next. Calls wait only for others of their own size, and teams take turns."""

import threading
from collections import Counter, deque
from dataclasses import dataclass, field

from approvals.apart import threads
from approvals.apart.errors import Busy

# Well within the time for which a client waits for an answer. A request that is stored is retried.
WAIT_SECONDS = 8
_BUSY = "The console has too much code to read just now. Try again."


@dataclass(eq=False)
class Lane:
    largest: float  # in characters of code
    at_once: int
    at_once_for_a_team: int
    waiting_for_a_team: int
    _running: Counter[int] = field(default_factory=Counter)
    # In the order in which teams are served.
    _waiting: dict[int, deque[threading.Event]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def enter(self, team_id: int) -> None:
        turn = self.join(team_id)
        try:
            if self is not SHORT or not turn.wait(threads.PATIENCE):
                threads.step_aside()
                if not turn.wait(WAIT_SECONDS):
                    raise Busy(_BUSY)
        except BaseException:
            self._give_up(team_id, turn)
            raise

    def join(self, team_id: int) -> threading.Event:
        """The event is set when the call's turn has come."""
        turn = threading.Event()
        with self._lock:
            line = self._waiting.setdefault(team_id, deque())
            if len(line) >= self.waiting_for_a_team:
                raise Busy(_BUSY)
            line.append(turn)
            self._admit()
        return turn

    def leave(self, team_id: int) -> None:
        with self._lock:
            self._running -= Counter([team_id])
            if team_id in self._waiting:
                self._waiting[team_id] = self._waiting.pop(team_id)
            self._admit()

    def _give_up(self, team_id: int, turn: threading.Event) -> None:
        with self._lock:
            if not turn.is_set():
                self._waiting[team_id].remove(turn)
                return
        self.leave(team_id)

    def _admit(self) -> None:
        for team_id, line in list(self._waiting.items()):
            while (
                line
                and self._running[team_id] < self.at_once_for_a_team
                and self._running.total() < self.at_once
            ):
                self._running[team_id] += 1
                line.popleft().set()
            if not line:
                del self._waiting[team_id]


SHORT = Lane(32 * 1024, at_once=6, at_once_for_a_team=2, waiting_for_a_team=32)
# A syntax tree takes some 200 times the memory of its code.
_MEDIUM = Lane(256 * 1024, at_once=2, at_once_for_a_team=1, waiting_for_a_team=8)
_LONG = Lane(float("inf"), at_once=1, at_once_for_a_team=1, waiting_for_a_team=8)


def lane_for(size: int) -> Lane:
    return next(lane for lane in (SHORT, _MEDIUM, _LONG) if size <= lane.largest)
