"""The kinds of sensitive value that Mayrun knows, and what stands in for one."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple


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


_NOUNS: dict[str, str] = {
    Kind.SECRET: "secret",
    Kind.CARD: "card number",
    Kind.BANK_ACCOUNT: "bank account",
    Kind.NATIONAL_ID: "national id",
    Kind.EMAIL: "mail address",
    Kind.PHONE: "phone number",
    Kind.UPI: "UPI address",
}


def noun_for(kind: str, count: int = 0) -> str:
    noun = _NOUNS.get(kind, f"{kind} value")
    return noun if count == 1 else noun + ("es" if noun.endswith("s") else "s")


def in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {noun_for(kind, n)}" for kind, n in sorted(counts.items()))
