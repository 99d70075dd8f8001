"""What an auditor is told of damage. Verify reads every team's record, and names what it finds.

A message passes only if it is known to be about the reader's own teams, or about the tree alone.
"""

import re
from collections.abc import Sequence

from approvals.audit.checks import Damage
from approvals.models import Event, Request, Session

ELSEWHERE = (
    "It is not named here, since that could show another team's record. It may concern your "
    "teams too, and the check stopped there. Ask the operator, whose log names it."
)
_INDEX = "Ask the operator to build the search index again."
_KEY = "The signing key, or the last checkpoint that it signed, is missing. Ask the operator."

# These give no more of an event than its number and time.
_OF_THE_TREE = re.compile(
    r"Event \d+ (is missing|does not match its hash)\."
    r"|Event \d+ is missing\. The .+ vouches for [\d,]+ events, so the record was cut short\."
    r"|The .+ signed another history: one or more of events \d+ to \d+ were rewritten\."
    r"|Event \d+ is dated [-\d: ]+UTC, but an authority had stamped it by .+"
    r"|The stored checkpoint [\w ,]+\."
)
_OF_ONE_EVENT = re.compile(
    r"Event (\d+)(?:: its content '\w+' [a-z ,]+| is filed under [a-z ]+| cannot be read)\."
    r"|Event (\d+) is about a \w+ that is gone\."
    r"|The (?:erasure|group|tally) in event (\d+) is not [a-z ']+\."
    r"|The token that event (\d+) created was changed or removed\."
)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SUBJECT = re.compile(rf"\b(?:request|session) {_ID.pattern}", re.IGNORECASE)
# Python's own error can quote any row.
_ERROR = re.compile(r"(?<= cannot be read): .*", re.DOTALL)
_COMMAND = re.compile(r"`mayrun audit reindex`.*")


def as_told_to(team_ids: Sequence[int], damage: Damage) -> str:
    message = _COMMAND.sub(_INDEX, _ERROR.sub(".", str(damage)))
    if message.startswith(("The signing key", "The last checkpoint signed, ")):
        return _KEY
    if _OF_THE_TREE.fullmatch(message):
        return message
    if event := _OF_ONE_EVENT.fullmatch(message):
        number = next(filter(None, event.groups()))
        is_theirs = any(each.filter(number=number).exists() for each in Event.of_teams(team_ids))
    else:
        ids = _ID.findall(message)
        is_theirs = bool(_SUBJECT.search(message)) and all(_is_of(team_ids, each) for each in ids)
    return message if is_theirs else ELSEWHERE


def _is_of(team_ids: Sequence[int], key: str) -> bool:
    rows = (Request.objects, Session.objects)
    return any(each.filter(id=key, team_id__in=team_ids).exists() for each in rows)
