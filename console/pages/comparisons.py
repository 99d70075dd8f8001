"""How a request's code differs from the session's last attempt, and from what the agent sent."""

from dataclasses import dataclass

from django.utils.safestring import SafeString

from approvals import diffs
from approvals.models import Request, Revision, Status
from console.pages.listing import marked_up

ERROR_LINES = 6
ERROR_LENGTH = 1_000
# A longer diff starts folded, so that the code stays in view.
OPEN_LINES = 12

_KINDS = {"+": "added", "-": "removed", " ": "kept", "@": "place"}


@dataclass(frozen=True)
class Comparison:
    changes: list[diffs.Line] | None
    # One of these is set.
    attempt: Request | None = None
    editor: str = ""

    @property
    def lines(self) -> list[tuple[str, SafeString]]:
        return [(_KINDS[line.mark], marked_up(line.text)) for line in self.changes or ()]

    @property
    def added(self) -> int:
        return sum(line.mark == "+" for line in self.changes or ())

    @property
    def removed(self) -> int:
        return sum(line.mark == "-" for line in self.changes or ())

    @property
    def is_short(self) -> bool:
        return len(self.changes or ()) <= OPEN_LINES

    @property
    def error(self) -> str:
        """Why the last attempt did not succeed."""
        if (attempt := self.attempt) is None:
            return ""
        if attempt.closed_at:
            return attempt.close_reason[:ERROR_LENGTH]
        if rejection := attempt.decisions.filter(approved=False).first():
            return f"{rejection.reviewer.name} rejected it. {rejection.reason}"[:ERROR_LENGTH]
        execution = getattr(attempt, "execution", None)
        if execution is None or (attempt.status, execution.exit_code) == (Status.FINISHED, 0):
            return ""
        printed = execution.output[-ERROR_LENGTH:].rstrip().split("\n")[-ERROR_LINES:]
        return "\n".join([*printed, *execution.notices]).strip()


def comparisons_for(request: Request) -> list[Comparison]:
    revisions: list[Revision] = list(request.revisions.all())
    sent, latest = revisions[0], revisions[-1]
    if not sent.blocks:
        return []  # It was erased.
    comparisons = []
    if latest.editor:
        editors = dict.fromkeys(each.editor.name for each in revisions if each.editor)
        changes = diffs.diff(sent.blocks, latest.blocks)
        comparisons.append(Comparison(changes, editor=" and ".join(editors)))
    earlier = request.session.requests.filter(submitted_at__lt=request.submitted_at)
    if (attempt := earlier.order_by("submitted_at").last()) and attempt.revision.blocks:
        comparisons.append(Comparison(diffs.diff(attempt.revision.blocks, sent.blocks), attempt))
    return comparisons
