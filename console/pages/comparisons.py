"""How a request's code differs from the session's last attempt, and from what the agent sent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from django.template.defaultfilters import pluralize
from django.utils.safestring import SafeString, mark_safe

from approvals import diffs
from approvals.models import Decision, Request, Revision, Status
from approvals.queries.masks import Mask
from approvals.text import head_and_tail
from console.pages import markup
from console.pages.listing import CodeMask, length_of
from console.pages.renderings import renderings
from sandbox.blocks import Block

ERROR_LINES = 3
ERROR_LENGTH = 1_000

_KINDS = {"+": "added", "-": "removed", " ": "kept", "@": "place"}


class DrawnLine(NamedTuple):
    classes: str
    html: SafeString
    number: int | None


@dataclass(frozen=True)
class Comparison:
    changes: list[diffs.Line] | None
    mask: Mask
    # One of these is set.
    attempt: Request | None = None
    editor: str = ""
    has_other_files: bool = False

    @property
    def lines(self) -> list[DrawnLine]:
        changes = self.changes or []
        team_id, size = self.mask.session.team_id, sum(len(line.text) for line in changes)
        written = renderings.unless_quick(team_id, markup.diff_lines, _texts(changes), size=size)
        return _drawn(changes, written)

    @property
    def summary(self) -> str:
        files = ", on files that have changed" * self.has_other_files
        if not self.changes:
            return ("too different to compare" if self.changes is None else "the same code") + files
        marks = [line.mark for line in self.changes if not line.is_note]
        added, removed = marks.count("+"), marks.count("-")
        parts = [f"{added} line{pluralize(added)} added, {removed} removed"] * bool(added + removed)
        if any(line.is_note and line.mark != " " for line in self.changes):
            parts.append("a block's language, start or end differs")
        return ", ".join(parts) + files

    @cached_property
    def rejection(self) -> Decision | None:
        if self.attempt is None or self.attempt.status != Status.REJECTED:
            return None
        return self.attempt.decisions.filter(approved=False).select_related("reviewer").first()

    @cached_property
    def error(self) -> str:
        """Why the last attempt did not succeed. A question is no failure."""
        if (attempt := self.attempt) is None or attempt.status == Status.ASKED:
            return ""
        if attempt.closed_at:
            return head_and_tail(self.mask.words(attempt.close_reason), ERROR_LENGTH)
        if rejection := self.rejection:
            said = f"{rejection.reviewer.name} rejected it. {rejection.reason}"
            return head_and_tail(self.mask.words(said), ERROR_LENGTH)
        if attempt.status == Status.DISCARDED and (held := getattr(attempt, "held_result", None)):
            discard = attempt.release_decisions.filter(approved=False).first()
            why = f"{discard.reviewer.name}: {discard.reason}" if discard else held.close_reason
            return head_and_tail(
                f"Its changes were discarded. {self.mask.words(why)}", ERROR_LENGTH
            )
        execution = getattr(attempt, "execution", None)
        if execution is None or (attempt.status, execution.exit_code) == (Status.FINISHED, 0):
            return ""
        output = self.mask.output(execution, 4 * ERROR_LENGTH).rstrip()
        tail = ("…" * (len(output) > ERROR_LENGTH) + output[-ERROR_LENGTH:]).split("\n")
        # A traceback's frames are indented, and what follows them is the error.
        last = takewhile(lambda line: not line.startswith(" "), reversed(tail[-ERROR_LINES:]))
        printed = list(last)[::-1] or tail[-1:]
        return "\n".join([*printed, *map(self.mask.data, execution.notices)]).strip()


def with_the_agents_version(request: Request, code_mask: CodeMask) -> Comparison | None:
    if request.revision.number == 1:
        return None
    sent, *edits = request.revisions.select_related("editor")
    if not sent.blocks:  # Erased code has no blocks.
        return None
    editors = dict.fromkeys(each.editor.name for each in edits if each.editor)
    return Comparison(
        _diff(sent, edits[-1], code_mask), code_mask.mask, editor=" and ".join(editors)
    )


def with_the_last_attempt(request: Request, code_mask: CodeMask) -> Comparison | None:
    if request.is_file_operation:
        return None
    code = request.session.requests.filter(is_file_operation=False)
    earlier = code.filter(submitted_at__lt=request.submitted_at)
    attempt = (
        earlier.select_related("verdict__revision", "execution").order_by("submitted_at").last()
    )
    if (
        attempt
        and attempt.revision.blocks
        and request.revision.blocks
        and not _is_done_cell(attempt)
    ):
        changes = _diff(attempt.revision, request.revision, code_mask)
        return Comparison(
            changes, code_mask.mask, attempt, has_other_files=_has_other_files(attempt, request)
        )
    return None


def changes_between(
    team_id: int, old: Sequence[Block], new: Sequence[Block]
) -> list[diffs.Line] | None:
    size = length_of([*old, *new])
    return renderings.unless_quick(team_id, diffs.diff, list(old), list(new), size=size)


def _diff(old: Revision, new: Revision, code_mask: CodeMask) -> list[diffs.Line] | None:
    return changes_between(code_mask.team_id, *map(code_mask.blocks, (old.blocks, new.blocks)))


def _is_done_cell(attempt: Request) -> bool:
    """What follows a cell that succeeded is the next cell, not another try."""
    execution = getattr(attempt, "execution", None)
    if execution is None or execution.exit_code != 0:
        return False
    return bool(execution.verdict.self_test.profile.profile.keeps_state)


def _has_other_files(attempt: Request, request: Request) -> bool:
    if attempt.verdict is None or request.verdict is None:
        return False
    return attempt.verdict.workspace_id != request.verdict.workspace_id


def drawn(lines: Iterable[diffs.Line]) -> list[DrawnLine]:
    listed = list(lines)
    return _drawn(listed, markup.diff_lines(_texts(listed)))


def with_blanks_drawn(text: str) -> SafeString:
    """In text that changed, blanks could be the whole of the change."""
    return mark_safe(markup.diff_lines([(text, True)])[0])


def _texts(lines: list[diffs.Line]) -> list[tuple[str, bool]]:
    return [(line.text, line.mark in "+-") for line in lines]


def _drawn(lines: list[diffs.Line], written: list[str]) -> list[DrawnLine]:
    return [
        DrawnLine(_KINDS[line.mark] + " aside" * line.is_note, mark_safe(html), line.number)
        for line, html in zip(lines, written, strict=True)
    ]
