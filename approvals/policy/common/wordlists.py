"""The notation of the name tables: words between spaces, with `a.{b,c}` short for `a.b a.c`."""

import re
from typing import TypeVar

Row = TypeVar("Row")


def expand(table: str) -> frozenset[str]:
    words: set[str] = set()
    for word in table.split():
        if group := re.search(r"\{(.*?)\}", word):
            for choice in group[1].split(","):
                words |= expand(word[: group.start()] + choice + word[group.end() :])
        else:
            words.add(word)
    return frozenset(words)


def by_word(rows: dict[str, Row]) -> dict[str, Row]:
    return {word: row for table, row in rows.items() for word in expand(table)}
