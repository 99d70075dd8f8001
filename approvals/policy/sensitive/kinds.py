"""The kinds of sensitive value that Mayrun knows, and what stands in for one."""

import re
from enum import StrEnum
from typing import NamedTuple

from mayrun_verify.words import in_words as in_words
from mayrun_verify.words import noun_for as noun_for


class Kind(StrEnum):
    SECRET = "secret"
    CARD = "card"
    BANK_ACCOUNT = "bank-account"
    NATIONAL_ID = "national-id"
    EMAIL = "email"
    PHONE = "phone"
    UPI = "upi"


CONTACTS = frozenset({Kind.EMAIL, Kind.PHONE, Kind.UPI})

NAME = "[a-z][a-z0-9-]{0,29}"
# With no vowel, a tag spells no word. With no digit, it is never taken for a value.
TAG_LETTERS, TAG_LENGTH = "bcdfghjklmnpqrstvwxz", 9
PLACEHOLDER = re.compile(rf"\[({NAME}):[{TAG_LETTERS}]{{{TAG_LENGTH}}}\]")


class Hit(NamedTuple):
    start: int
    end: int
    # A Kind, or the name of one of a team's own patterns.
    kind: str
    # The same however the value is spaced or written.
    value: str
