"""A session from its opening to its end."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import Truncator
from django.views.decorators.http import require_POST, require_safe

from approvals import apart, limits
from approvals.actions import sessions, workspaces
from approvals.models import Status, User
from approvals.queries import history, reveals
from approvals.queries.access import Permission, may, readable_requests, readable_sessions
from approvals.queries.masks import Mask
from approvals.queries.origins.clues import Clue
from approvals.queries.origins.passages import Passage, Surroundings
from approvals.queries.origins.tracing import CLUES, clues_of, echoes_of
from console.pages.changes import ShownChange, in_one_line, shown_changes
from console.pages.frame import page
from console.pages.request_view import RequestView

STEPS_A_PAGE = 25
STEPS_AHEAD = 5
INPUTS_NAMED = 4
# A text of up to this many lines is shown whole. A longer one keeps its ends.
WHOLE_LINES = 20
HEAD_LINES, TAIL_LINES = 8, 4
# Of the lines that matter, which are shown wherever they are.
TELLING_LINES = 12
LINE_LENGTH = 400


@dataclass(frozen=True)
class Line:
    # Its text in order, with whether later code may have come from each part.
    parts: list[tuple[str, bool]]
    # How many lines are left out before it.
    skipped: int

    @property
    def is_traced(self) -> bool:
        return any(is_clue for _, is_clue in self.parts)


@dataclass(frozen=True)
class Preview:
    lines: list[Line]
    is_cut: bool

    @classmethod
    def of(cls, whole: str, flagged: Iterable[int] = (), clues: Sequence[Clue] = ()) -> "Preview":
        """No cut takes a line that is flagged, counted from 0, or the first line with a clue."""
        whole = whole.rstrip("\n")
        texts, encoded = whole.split("\n") if whole else [], whole.encode(errors="replace")
        passages: dict[int, Passage] = {}
        for start, end in filter(None, (next(clue.spans(encoded), None) for clue in clues)):
            before, found = encoded[:start].decode(), encoded[start:end].decode().split("\n")[0]
            number, at = before.count("\n"), len(before.rpartition("\n")[2])
            sides = Surroundings(texts[number][:at], found, texts[number][at + len(found) :])
            is_short = len(texts[number]) <= LINE_LENGTH
            passages.setdefault(number, Passage(*astuple(sides)) if is_short else sides.lines())
        every = range(len(texts))
        ends = every if len(texts) <= WHOLE_LINES else [*every[:HEAD_LINES], *every[-TAIL_LINES:]]
        telling = [number for number in dict.fromkeys([*passages, *flagged]) if number in every]
        kept = sorted({*ends, *telling[:TELLING_LINES]})
        lines = [
            Line(
                passages[number].parts(clues)
                if number in passages
                else [(Truncator(texts[number]).chars(LINE_LENGTH), False)],
                number - previous - 1,
            )
            for previous, number in pairwise([-1, *kept])
        ]
        return cls(lines, len(kept) < len(texts) or any(len(t) > LINE_LENGTH for t in texts))


@dataclass(frozen=True)
class Step:
    view: RequestView
    reversal: history.Reversal | None
    # How many later runs an undo would take back too. None if it cannot be undone.
    later_runs: int | None
    # Those of the flagged code that came after it, the nearest first.
    later_clues: list[Clue]

    @cached_property
    def changes(self) -> list[ShownChange]:
        run, result = self.view.execution, self.view.result
        if run is None or hasattr(self.view.request, "erasure"):
            return []
        return result.changes if result else shown_changes(run, (), self.view.mask)

    @property
    def is_only_a_look(self) -> bool:
        """A file operation that changed nothing and needed nobody takes one line."""
        request = self.view.request
        is_over = request.is_file_operation and request.status == Status.FINISHED
        return is_over and not (self.view.result or self.changes)

    @property
    def summary(self) -> str:
        return self.view.result.summary if self.view.result else in_one_line(self.changes)

    @property
    def code(self) -> Preview:
        codes = [block.code.removesuffix("\n") for block in self.view.blocks]
        starts = [0, *accumulate(code.count("\n") + 1 for code in codes)]
        findings = [*self.view.main_findings, *self.view.findings]
        return Preview.of("\n".join(codes), (starts[f.block] + f.line - 1 for f in findings))

    @property
    def output(self) -> Preview:
        run = self.view.execution
        text = self.view.mask.output(run, limits.MODEL_OUTPUT_LENGTH).strip("\n") if run else ""
        found = [clue for clue in self.later_clues if clue.is_in(text)]
        try:
            echoed = echoes_of(self.view.request.team_id, self.view.blocks) if found else ""
        except (apart.Busy, apart.Failed):
            return Preview.of(text)
        return Preview.of(text, clues=[clue for clue in found if not clue.is_in(echoed)])


@require_safe
@page
def timeline(http: HttpRequest, user: User, session_id: UUID) -> HttpResponse:
    session = get_object_or_404(readable_sessions(user), id=session_id)
    requests = readable_requests(user).filter(session=session).order_by("submitted_at")
    requests = requests.select_related("erasure", "verdict__revision")
    shown = Paginator(requests, STEPS_A_PAGE).get_page(http.GET.get("page"))
    inputs = session.inputs.manifest.files if session.inputs else ()
    may_review = may(user, Permission.REVIEW, session.team_id)
    reversals = history.reversals(session)
    standing = history.standing_runs(session).values_list("request_id", flat=True)
    undoable = standing if may_review and not session.ended_at else ()
    later_runs = {request_id: count for count, request_id in enumerate(undoable)}
    updates = session.updates.count()
    replies = requests.filter(question__replied_at__isnull=False).count()
    mask = Mask(session)
    # The last steps of a page lead to the first of the next.
    following = requests[shown.start_index() : shown.end_index() + STEPS_AHEAD]
    clues = []
    # They only choose which lines of an output are shown.
    with suppress(apart.Busy, apart.Failed):
        clues = [clues_of(each, mask) for each in following]
    context = {
        "session": session,
        "mask": mask,
        "may_reveal": reveals.may_reveal(user, session.team_id),
        "inputs": inputs[:INPUTS_NAMED],
        "more_inputs": max(0, len(inputs) - INPUTS_NAMED),
        "page": shown,
        "self_test": next((r.verdict.self_test for r in reversed(shown) if r.verdict), None),
        "has_cells": requests.filter(verdict__kernel__isnull=False).exists(),
        "steps": [
            Step(
                RequestView(each, user),
                reversals.get(str(each.id)),
                later_runs.get(each.id),
                list(dict.fromkeys(clue for later in clues[index:] for clue in later))[:CLUES],
            )
            for index, each in enumerate(shown)
        ],
        "may_review": may_review,
        "may_erase": may(user, Permission.ADMINISTER, session.team_id)
        and not session.erasures.filter(request=None).exists(),
        "is_busy": any(request.is_open for request in shown),
        "version": "-".join(
            [str(bool(session.ended_at)), str(updates), str(replies), *(r.status for r in shown)]
        ),
    }
    return render(http, "timeline.html", context)


@require_POST
@page
def end(http: HttpRequest, user: User, session_id: UUID) -> HttpResponse:
    sessions.end(get_object_or_404(readable_sessions(user), id=session_id), user)
    return redirect("session", session_id)


@require_POST
@page
def let_go_on(http: HttpRequest, user: User, session_id: UUID) -> HttpResponse:
    sessions.let_go_on(get_object_or_404(readable_sessions(user), id=session_id), user)
    return redirect("session", session_id)


@require_POST
@page
def undo(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    workspaces.undo_since(request, user)
    return redirect("session", request.session_id)
