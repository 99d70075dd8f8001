"""A command's words, with its options separated from its operands as `getopt` would."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from approvals.policy import patterns
from approvals.policy.command_lines.tables import Usage
from approvals.policy.patterns import MAX_ALTERNATIVES

# One argument of a command: every pattern that it may be.
Word: TypeAlias = frozenset[str]

EMPTY: Word = frozenset()

# Options without a value that change a command's effect, so their abbreviations count too.
_MODES = "--in-place --append --recursive --archive --keep --stdout --list"


@dataclass(slots=True)
class Arguments:
    operands: list[Word]
    # Each option given, by its listed name where it has one, with its values.
    options: dict[str, list[Word]]
    is_certain: bool = True  # that each of the options is given

    def has(self, names: str) -> bool:
        return not self.options.keys().isdisjoint(names.split())

    def values(self, names: str) -> Word:
        if not self.has(names):
            return EMPTY
        return merge(word for name in names.split() for word in self.options.get(name, []))


def merge(words: Iterable[Word]) -> Word:
    merged = EMPTY.union(*words)
    return merged if len(merged) <= MAX_ALTERNATIVES else frozenset({patterns.summarise(merged)})


def separate(usage: Usage, words: list[Word]) -> Arguments:
    with_value, listed = _options_of(usage)
    found = Arguments([], {})
    pending = words[::-1]
    while pending:
        word = pending.pop()
        if len(word) == 1:
            (text,) = word
            if text == "--":
                found.operands += pending[::-1]
                break
            if text[:1] != "-" or text == "-":
                found.operands.append(word)
                continue
            options = [text]
        else:
            options = sorted(text for text in word if text.startswith("-") and text != "-")
            found.is_certain &= not options
            if plain := word.difference(options):
                found.operands.append(plain)
        for text in options:
            for name, attached in _names_in(text, listed, with_value):
                values = found.options.setdefault(name, [])
                if attached is not None:
                    values.append(frozenset({attached}))
                elif name in with_value and pending:
                    values.append(pending.pop())
    return found


@cache
def _options_of(usage: Usage) -> tuple[list[str], list[str]]:
    """Those that take a value, and all that are listed."""
    with_value = f"{usage.text} {usage.reads} {usage.writes}".split()
    return with_value, [*with_value, *f"{usage.refused} {usage.flags} {_MODES}".split()]


def _names_in(text: str, listed: list[str], with_value: list[str]) -> list[tuple[str, str | None]]:
    if text in listed:
        return [(text, None)]
    if text.startswith("--"):
        start, equals, attached = text.partition("=")
        meant = [name for name in listed if name.startswith(start) or name == "--"]
        return [(name, attached if equals else None) for name in meant or [start]]
    names: list[tuple[str, str | None]] = []
    for index, letter in enumerate(text[1:], start=2):
        if (name := "-" + letter) in with_value:
            return [*names, (name, text[index:] or None)]
        names.append((name, None))
    return names
