"""Puts on the record what the agent is given of a run. Actions call it inside their transaction."""

from collections.abc import Collection

from approvals.actions import usage
from approvals.actions.writing import publish
from approvals.audit import entries
from approvals.db.writes import insert
from approvals.models import Request, Snapshot
from approvals.queries import answers
from approvals.queries.drafts import Draft


def give(
    request: Request,
    draft: Draft | None,
    kept: Snapshot | None = None,
    struck_lines: Collection[int] = (),
    struck_files: int = 0,
) -> None:
    """Call it once the request is final. With no draft, none of the output leaves."""
    request.answer = answer = answers.answer_to(request, draft, kept, struck_lines)
    answer.struck_files = struck_files
    insert(answer)
    usage.charge_answer(request, answer)
    publish(request, entries.answer_given(request, answer))
