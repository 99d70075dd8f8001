"""What the agent's model is told about a request."""

from approvals import limits
from approvals.models import Execution, Request, Status
from approvals.text import head_and_tail

NOTICES_LENGTH = 4_000
# Left free for the sentences that a client or its framework adds.
CLIENT_WORDS = 1_000


def message_for(request: Request) -> str:
    """What people and the console have to say. The code's own output is not in it."""
    if request.closed_at:
        return f"The code did not run. {request.close_reason}"
    if request.status == Status.HELD and request.team.paused_by:
        return f"The team was paused by {request.team.paused_by}."
    decisions = list(request.decisions.select_related("reviewer"))
    if request.status == Status.REJECTED:
        rejection = decisions[-1]
        said = f"Their reason: {rejection.reason}" if rejection.reason else "They gave no reason."
        return f"A person, {rejection.reviewer.name}, rejected the code, so it did not run. {said}"
    notes = [decision for decision in decisions if decision.reason]
    return "\n".join(
        f"Note from {note.reviewer.name}, who approved: {note.reason}" for note in notes
    )


def output_for(execution: Execution, after: str) -> str:
    """The head and tail of what was printed, then how the run ended."""
    room = max(limits.MODEL_OUTPUT_LENGTH - CLIENT_WORDS - len(after), 2 * NOTICES_LENGTH)
    notices = head_and_tail("\n".join(execution.notices), NOTICES_LENGTH)
    if not notices:
        return head_and_tail(execution.output, room)
    printed = head_and_tail(execution.output, room - len(notices) - 1)
    return "\n".join(filter(None, [printed.removesuffix("\n"), notices]))
