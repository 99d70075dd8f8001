"""What a model is told of a result."""

from collections.abc import Sequence

from mayrun._reports import RAN
from mayrun._results import Result

FILES_NAMED = 10
FILES_LINE_LENGTH = 500
# Leaves room, within 20,000, for the lines that `for_the_model` adds.
OUTPUT_LENGTH = 19_400
CUT = "\n[… the middle is cut …]\n"
CUT_OFF = "No code ran: a code block has no closing fence. Send all the code again."


def with_notes(output: str, notes: Sequence[str]) -> str:
    """The client's own notes come last. Long output gives up more of its middle for them."""
    added = "\n".join(filter(None, notes))
    room = max(OUTPUT_LENGTH - len(added) - len(CUT), 2)
    if added and len(output) > room:
        output = output[: room // 2] + CUT + output[-(room // 2) :]
    return "\n".join(filter(None, [output, added]))


def for_the_model(result: Result) -> str:
    if result.status not in RAN or result._is_refused:
        return result.output
    parts = [result.output.rstrip("\n") or "The code ran and printed nothing."]
    if result.status == "finished" and result.exit_code:
        parts.append(f"The code failed with exit status {result.exit_code}.")
    if names := list(result.files):
        more = f" and {len(names) - FILES_NAMED:,} more" if len(names) > FILES_NAMED else ""
        parts.append(f"Files written: {', '.join(names[:FILES_NAMED])[:FILES_LINE_LENGTH]}{more}")
    return "\n".join(parts)
