"""Checks on free text, so that any database can store it and any event can commit to it."""

import re

from approvals import limits
from approvals.errors import Invalid, TooLarge
from mayrun_verify.words import head_and_tail as head_and_tail

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
NAME = re.compile(r"[a-z0-9][a-z0-9_.@+-]*")


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def checked_text(text: str, what: str, limit: int) -> str:
    text = text.replace("\r\n", "\n").strip()
    if len(text) > limit:
        raise TooLarge(f"The {what} has {len(text):,} characters. The limit is {limit:,}.")
    return storable(text)


def fold_name(name: str) -> str:
    return name.strip().lower()


def checked_name(name: str, what: str) -> str:
    """Names are plain ASCII, so that no two on the record can look alike."""
    name = fold_name(name)
    if len(name) > limits.NAME_LENGTH or not NAME.fullmatch(name):
        raise Invalid(
            f"A {what} name has 1 to {limits.NAME_LENGTH} letters, digits or any of _ . @ + - "
            "and starts with a letter or digit."
        )
    return name
