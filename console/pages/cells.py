"""The cells that ran before a request in its Jupyter kernel."""

from dataclasses import dataclass

from approvals.digests import KernelState
from approvals.models import Request, Session
from approvals.queries import kernels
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
