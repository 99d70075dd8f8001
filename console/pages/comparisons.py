"""How a request's code differs from the session's last attempt, and from what the agent sent."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from django.utils.safestring import SafeString

from approvals import diffs
from approvals.models import Decision, Request, Status
from console.pages.listing import marked_up

ERROR_LINES = 3
ERROR_LENGTH = 1_000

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

    @cached_property
    def rejection(self) -> Decision | None:
        return self.attempt.decisions.filter(approved=False).first() if self.attempt else None

    @cached_property
    def error(self) -> str:
        """Why the last attempt did not succeed."""
        if (attempt := self.attempt) is None:
            return ""
        if attempt.closed_at:
            return attempt.close_reason[:ERROR_LENGTH]
        if rejection := self.rejection:
            return f"{rejection.reviewer.name} rejected it. {rejection.reason}"[:ERROR_LENGTH]
        execution = getattr(attempt, "execution", None)
        if execution is None or (attempt.status, execution.exit_code) == (Status.FINISHED, 0):
            return ""
        tail = execution.excerpt(2 * ERROR_LENGTH)[-ERROR_LENGTH:].rstrip().split("\n")
        # A traceback's frames are indented, and what follows them is the error.
        last = takewhile(lambda line: not line.startswith(" "), reversed(tail[-ERROR_LINES:]))
        printed = list(last)[::-1] or tail[-1:]
        return "\n".join([*printed, *execution.notices]).strip()


def with_the_agents_version(request: Request) -> Comparison | None:
    sent, *edits = request.revisions.all()
    if not edits or not sent.blocks:  # Erased code has no blocks.
        return None
    editors = dict.fromkeys(each.editor.name for each in edits if each.editor)
    return Comparison(diffs.diff(sent.blocks, edits[-1].blocks), editor=" and ".join(editors))


def with_the_last_attempt(request: Request) -> Comparison | None:
    earlier = request.session.requests.filter(submitted_at__lt=request.submitted_at)
    attempt = earlier.order_by("submitted_at").last()
    if attempt and attempt.revision.blocks and request.revision.blocks:
        return Comparison(diffs.diff(attempt.revision.blocks, request.revision.blocks), attempt)
    return None
