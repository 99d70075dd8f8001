"""Wording that the console shares with the table of requests.

A pack's table is checked letter for letter, so a change here is a new version of that format.
"""

from collections.abc import Mapping

_NOUNS = {
    "secret": "secret",
    "card": "card number",
    "bank-account": "bank account",
    "national-id": "national id",
    "email": "mail address",
    "phone": "phone number",
    "upi": "UPI address",
}


def noun_for(kind: str, count: int = 0) -> str:
    """Of a kind of sensitive value."""
    noun = _NOUNS.get(kind, f"{kind} value")
    return noun if count == 1 else noun + ("es" if noun.endswith("s") else "s")


def in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {noun_for(kind, n)}" for kind, n in sorted(counts.items()))


def struck_in_words(lines: int, files: int) -> str:
    counts = {"line": lines, "file": files}
    return " and ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n)


def head_and_tail(text: str, limit: int, mark: str = "\n[… {:,} characters cut …]\n") -> str:
    """At most `limit` characters, with the cut marked."""
    if len(text) <= limit:
        return text
    half = (limit - len(mark.format(len(text)))) // 2
    return text[:half] + mark.format(len(text) - 2 * half) + text[-half:]
