"""What a page shows of a result that was held."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from approvals.models import ReleaseDecision, Request, Status, User
from approvals.policy.rules import Treatment
from approvals.policy.sensitive.kinds import in_words
from approvals.queries import answers, obstacles, reveals
from approvals.queries.drafts import Draft
from approvals.queries.masks import Mask
from approvals.queries.strikes import Strikes
from console.pages.changes import ShownChange, in_one_line, shown_changes
from console.pages.listing import marked_up
from sandbox.manifest import ChangeKind

CHANGES_A_PAGE = 50
# With more held files than this only the worst is open. The others are compared when opened.
COMPARED_AT_ONCE = 3
# A longer line is no row of a table, and is easier to read wrapped.
ROW_LENGTH = 400
# A line of this many characters fits on a phone.
NARROW_LENGTH = 30

_LIKE_A_PLACEHOLDER = re.compile(r"(\[[\w-]{1,30}:\w{1,80}\])")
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
    may_strike: bool


@dataclass(frozen=True)
class DraftLine:
    html: SafeString
    is_held: bool
    is_struck: bool
    is_long: bool


@dataclass(frozen=True)
class EmptyFolder:
    index: int
    verb: str
    name: str
    is_struck: bool


class ResultView:
    def __init__(self, request: Request, user: User, mask: Mask) -> None:
        self.request = request
        self.held = request.held_result
        self._user, self._mask = user, mask

    @cached_property
    def changes(self) -> list[ShownChange]:
        return [
            replace(each, is_struck=each.index in self._struck.files, must_decide=self._must_decide)
            for each in shown_changes(self.request.execution, self.held.objections, self._mask)
        ]

    @property
    def held_count(self) -> int:
        return len({each.path for each in self.held.objections if each.path})

    @cached_property
    def may_strike(self) -> bool:
        return self.held.holds_output and self._must_decide

    @cached_property
    def was_released(self) -> bool:
        is_over = not (self.request.is_open or self.held.closed_at)
        return is_over and all(each.approved for each in self.decisions)

    @cached_property
    def lines(self) -> list[DraftLine]:
        """Whoever decides reads just what the model would."""
        draft = self._draft
        held = {mark.place for mark in draft.marks if mark.treatment is Treatment.HOLD}
        shown = draft if self._must_decide else replace(draft, text=self._mask.data(draft.text))
        own = {mark.placeholder for mark in draft.marks if mark.treatment is Treatment.MASK}
        return [
            DraftLine(
                _with_boxes(line, own),
                index in held,
                index in self._struck.lines,
                len(line) > ROW_LENGTH,
            )
            for index, line in enumerate(shown.lines)
        ]

    @property
    def has_wide_lines(self) -> bool:
        return any(len(line.expandtabs()) > NARROW_LENGTH for line in self._draft.lines)

    @property
    def has_placeholders(self) -> bool:
        return bool(_LIKE_A_PLACEHOLDER.search(self._draft.text))

    @property
    def held_values(self) -> str:
        return in_words(self._draft.counts(Treatment.HOLD))

    @cached_property
    def folders(self) -> list[EmptyFolder]:
        run = self.request.execution
        return [
            EmptyFolder(
                index,
                "Deletes" if change.kind is ChangeKind.DELETED else "Makes",
                self._mask.data(change.entry.path),
                index in self._struck.files,
            )
            for index, change in enumerate(run.strikable)
            if index >= len(run.file_changes)
        ]

    @cached_property
    def _draft(self) -> Draft:
        return answers.held_draft(self.request)

    @cached_property
    def _struck(self) -> Strikes:
        return Strikes.of(self.decisions)

    @cached_property
    def _must_decide(self) -> bool:
        is_waiting = self.request.status == Status.AWAITING_RELEASE
        return is_waiting and reveals.must_decide(self._user, self.request)

    @property
    def summary(self) -> str:
        return (
            in_one_line([each for each in self.changes if not each.is_struck]) or "All are struck"
        )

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
        if self.held.holds_output:
            held = [each.index for each in self.changes if not each.is_move]
        opened = held if len(held) <= COMPARED_AT_ONCE else held[:1]
        return ChangePage(
            self.changes[start:end],
            max(0, len(self.changes) - end),
            next_url,
            opened,
            self.may_strike,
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


def _with_boxes(line: str, placeholders: Container[str]) -> SafeString:
    """Code can print a look-alike that spells out data, so the real ones look different."""
    boxed = '<span class="placeholder">{}</span>'
    parts = _LIKE_A_PLACEHOLDER.split(line)
    return mark_safe(
        "".join(format_html(boxed, p) if p in placeholders else marked_up(p) for p in parts)
    )
