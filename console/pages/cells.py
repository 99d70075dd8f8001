"""The cells that ran before a request in its Jupyter kernel, and a session as a notebook."""

from dataclasses import dataclass
from uuid import UUID

from django.http import HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET

from approvals.actions import disclosures
from approvals.digests import KernelState
from approvals.models import Request, Session, User
from approvals.queries import kernels
from approvals.queries.access import Permission, teams_where
from console.http.downloads import download
from console.pages.frame import page
from console.pages.listing import Listing, listings

# Newest first. A cell that does not fit has only its link.
CODE_SHOWN = 60_000


@dataclass(frozen=True)
class ShownCell:
    number: int
    request: Request
    listings: list[Listing]


def shown_cells(session: Session, kernel: KernelState) -> list[ShownCell]:
    cells, room = [], CODE_SHOWN
    for number, run in reversed(list(enumerate(kernels.cells_before(session, kernel), 1))):
        blocks, code = run.verdict.revision.blocks, []
        if (size := sum(len(block.code) for block in blocks)) <= room:
            room -= size
            code = listings(blocks, run.verdict.findings, f"cell-{number}-")
        cells.append(ShownCell(number, run.request, code))
    return cells[::-1]


@require_GET
@page
def notebook(http: HttpRequest, user: User, session_id: UUID) -> StreamingHttpResponse:
    session = get_object_or_404(Session, id=session_id, team__in=teams_where(user, Permission.READ))
    return download(disclosures.export_notebook(session, user), f"session-{session.id}.ipynb")
