"""What `session.agent` says to its team in place of a result, or beside one."""

from collections.abc import Sequence

from mayrun._adapters.quotations import AGAIN, USER, Said

QUOTED = (
    "No code ran: the blocks only quote code that was sent before. To run it once more, "
    f"add the line `{AGAIN}`."
)
SKIPPED = "No code ran: code in reasoning or in a block quote is not run. Send it outside them."
REPLIED = (
    "The reviewer has your answer. No code has run yet: if the task still needs it, send it "
    "again, changed or not."
)
NOT_REPLIED = "Your answer did not reach the reviewer. {} Send it again, along with the code."
SENDING = "The code goes to Mayrun for review."
EARLIER = (
    "This is about the code that was sent before the team was interrupted. The code written "
    "since then has not run: send it again if the task still needs it."
)


def why_no_code(turn: Sequence[Said], runnable: Sequence[str]) -> str:
    """Empty if nothing in the turn looks like code."""
    messages = [said.message for said in turn if said.source != USER]
    if tags := dict.fromkeys(tag for message in messages for tag in message.other_tags):
        found = ", ".join(repr(tag[:40]) for tag in list(tags)[:5] if tag)
        fault = f"are tagged {found}" if found else "name no language"
        return f"No code ran: the blocks {fault}. Tag them with one of: {', '.join(runnable)}."
    if any(message.blocks for message in messages):
        return QUOTED
    return SKIPPED if any(message.has_skipped_code for message in messages) else ""
