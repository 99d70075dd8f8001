"""Where flagged code came from. It is fetched after the page, and set beside each finding."""

from dataclasses import dataclass
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from approvals.models import User
from approvals.queries.access import readable_requests
from approvals.queries.origins import background
from approvals.queries.origins.clues import Clue, Kind, Place
from approvals.queries.origins.tracing import Origin, Trace
from console.pages.frame import page
from console.visible import visible


@dataclass(frozen=True)
class ShownOrigin:
    origin: Origin
    clues: list[Clue]
    # A passage is quoted once, with all that the code took from it.
    is_quoted_above: bool

    @property
    def parts(self) -> list[tuple[str, bool]]:
        parts = self.origin.passage.parts(self.clues) if self.origin.passage else []
        return [(visible(text), is_clue) for text, is_clue in parts]

    @property
    def name(self) -> str:
        """An order or a run of words is named as the passage has it."""
        clue, passage = self.origin.clue, self.origin.passage
        if not passage or clue.kind not in (Kind.ORDER, Kind.WORDS):
            return visible(clue.text)
        found = visible(passage.found)
        whole = next((text for text, is_clue in self.parts if is_clue and found in text), found)
        return " ".join(whole.split())

    @property
    def path(self) -> str:
        return visible(self.origin.path)


@require_safe
@page
def origins(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    has_code = request.verdict and not hasattr(request, "erasure")
    trace = background.trace(request) if has_code else Trace([], [], [])
    context = {"item": request, "trace": trace, "lines": _by_line(trace) if trace else {}}
    return render(http, "request/origins_found.html", context)


def _by_line(trace: Trace) -> dict[Place, list[ShownOrigin]]:
    lines: dict[Place, list[ShownOrigin]] = {}
    quoted = set()
    for origin in sorted(trace.origins, key=lambda each: each.clue.place):
        text = "".join(part for part, _ in origin.passage.parts([])) if origin.passage else ""
        shown = ShownOrigin(origin, trace.clues, is_quoted_above=text in quoted)
        lines.setdefault(origin.clue.place, []).append(shown)
        quoted.add(text)
    return lines
