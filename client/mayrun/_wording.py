"""What a model is told of a result."""

from mayrun._reports import RAN
from mayrun._results import Result

FILES_NAMED = 10
FILES_LINE_LENGTH = 500
CUT_OFF = "No code ran: a code block has no closing fence. Send all the code again."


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
