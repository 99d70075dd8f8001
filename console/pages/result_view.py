"""What a page shows of a result that was held."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse

from approvals.actions import releases
from approvals.models import ReleaseDecision, Request, User
from approvals.policy.results import Objection
from approvals.store import TeamFiles
from console.pages.effects import Effect, effect_of
from sandbox.manifest import Change, ChangeKind, Entry, Owner

CHANGES_A_PAGE = 50
# The others are compared when they are opened.
COMPARED_AT_ONCE = 5

OWNERS = {Owner.USER: "input", Owner.WRITABLE: "writable input", Owner.SESSION: "from a run"}


@dataclass(frozen=True)
class ShownChange:
    request: Request
    change: Change
    # Its place among the run's changes, and that of what it replaces among the workspace's files.
    index: int
    index_before: int | None
    objections: list[Objection]

    @property
    def after(self) -> Entry | None:
        return None if self.change.kind is ChangeKind.DELETED else self.change.entry

    @property
    def whose(self) -> str:
        return OWNERS[self.change.before.owner] if self.change.before else ""

    @property
    def url(self) -> str:
        return reverse("effect", args=[self.request.id, self.index])

    @property
    def before_url(self) -> str:
        is_there = self.index_before is not None
        return reverse("input", args=[self.request.id, self.index_before]) if is_there else ""

    @property
    def after_url(self) -> str:
        return reverse("change", args=[self.request.id, self.index]) if self.after else ""

    @property
    def effect(self) -> Effect:
        return effect_of(self.change.before, self.after, TeamFiles(self.request.team_id))


@dataclass(frozen=True)
class ChangePage:
    changes: list[ShownChange]
    left: int
    next_url: str
    opened: int


class ResultView:
    def __init__(self, request: Request, user: User) -> None:
        self.request = request
        self.held = request.held_result
        self._user = user

    @cached_property
    def changes(self) -> list[ShownChange]:
        """Every changed file. Those that it is held for come first."""
        execution, objections = self.request.execution, defaultdict(list)
        for objection in self.held.objections:
            objections[objection.path].append(objection)
        files = execution.verdict.workspace.manifest.files
        places = {entry.path: index for index, entry in enumerate(files)}
        shown = [
            ShownChange(self.request, each, index, places.get(path), objections[path])
            for index, each in enumerate(execution.file_changes)
            for path in [each.entry.path]
        ]
        return sorted(shown, key=lambda each: not each.objections)

    @property
    def held_count(self) -> int:
        return sum(bool(each.objections) for each in self.changes)

    def page(self, start: int = 0) -> ChangePage:
        end = start + CHANGES_A_PAGE
        next_url = f"{reverse('effects', args=[self.request.id])}?start={end}"
        opened = 0 if start else min(self.held_count, COMPARED_AT_ONCE)
        return ChangePage(
            self.changes[start:end], max(0, len(self.changes) - end), next_url, opened
        )

    @cached_property
    def decisions(self) -> list[ReleaseDecision]:
        return list(self.request.release_decisions.select_related("reviewer"))

    @cached_property
    def counted(self) -> list[ReleaseDecision]:
        return list(releases.counted_releases(self.request))

    @property
    def void(self) -> list[ReleaseDecision]:
        """For a result that still waits, so that all of its decisions are releases."""
        return [each for each in self.decisions if each not in self.counted]

    @cached_property
    def obstacle(self) -> str:
        return releases.obstacle_to_release(self.request, self._user)
