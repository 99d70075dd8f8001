"""What a page shows of a result that was held."""

from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse

from approvals.models import ReleaseDecision, Request, Status, User
from approvals.queries import obstacles
from console.pages.changes import ShownChange, in_one_line, shown_changes

CHANGES_A_PAGE = 50
# With more held files than this only the worst is open. The others are compared when opened.
COMPARED_AT_ONCE = 3

_ENDINGS: dict[str, str] = {
    Status.TIMED_OUT: "timed out",
    Status.OUT_OF_MEMORY: "ran out of memory",
    Status.STOPPED: "was stopped",
    Status.UNKNOWN: "ended in an unknown way",
}


@dataclass(frozen=True)
class ChangePage:
    changes: list[ShownChange]
    left: int
    next_url: str
    opened: list[int]


class ResultView:
    def __init__(self, request: Request, user: User) -> None:
        self.request = request
        self.held = request.held_result
        self._user = user

    @cached_property
    def changes(self) -> list[ShownChange]:
        return shown_changes(self.request.execution, self.held.objections)

    @property
    def summary(self) -> str:
        return in_one_line(self.changes)

    @property
    def failure(self) -> str:
        """How the run ended, unless it succeeded."""
        run = self.request.execution
        failed = f"failed with exit status {run.exit_code}" if run.exit_code else ""
        return _ENDINGS.get(run.ending, failed)

    def page(self, start: int = 0) -> ChangePage:
        end = start + CHANGES_A_PAGE
        next_url = f"{reverse('effects', args=[self.request.id])}?start={end}"
        held = [each.index for each in self.changes if each.objections and not each.is_move]
        opened = held if len(held) <= COMPARED_AT_ONCE else held[:1]
        return ChangePage(
            self.changes[start:end], max(0, len(self.changes) - end), next_url, opened
        )

    @cached_property
    def decisions(self) -> list[ReleaseDecision]:
        return list(self.request.release_decisions.select_related("reviewer"))

    @cached_property
    def counted(self) -> list[ReleaseDecision]:
        return list(obstacles.counted_releases(self.request))

    @property
    def void(self) -> list[ReleaseDecision]:
        """For a result that still waits, so that all of its decisions are releases."""
        return [each for each in self.decisions if each not in self.counted]

    @cached_property
    def obstacle(self) -> str:
        return obstacles.to_release(self.request, self._user)
