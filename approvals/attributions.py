"""Stored sentences that say who did something. An agent gets them without the account's name.

That name may be a mail address, and whatever an agent is told goes on to its model's provider.
"""

import re
from enum import Enum

from approvals.text import NAME


class Attribution(Enum):
    """Each with who stands in for the account. The wording is in stored rows, so it is kept."""

    STOPPED_EARLY = "Stopped by {} before it started.", "a reviewer"
    STOPPED = "Stopped by {}.", "a reviewer"
    REJECTED_BEFORE = "The same code was already rejected by {}, a person.", "a reviewer"
    SESSION_ENDED = "The session was ended by {}.", "a reviewer"
    TOKEN_REVOKED = "Its token was revoked by {}.", "an admin"
    TEAM_PAUSED = "The team was paused by {}.", "an admin"

    def __init__(self, sentence: str, stand_in: str) -> None:
        self._sentence = sentence
        self.nameless = sentence.format(stand_in)
        # A name has no space, so "the operator" and "the agent" do not match.
        self.pattern = re.compile(NAME.pattern.join(map(re.escape, sentence.split("{}"))))

    def to(self, name: str) -> str:
        return self._sentence.format(name)


def nameless(text: str) -> str:
    """Only the opening sentence is the console's. A person's own words may follow it."""
    for each in Attribution:
        if opening := each.pattern.match(text):
            return each.nameless + text[opening.end() :]
    return text
