"""Separates a command's options from its operands, as `getopt` would."""

from dataclasses import dataclass, field

from approvals.policy.shell.command_tables import Usage
from approvals.policy.shell.state import Word, merge


@dataclass
class Arguments:
    operands: list[Word] = field(default_factory=list)
    # Each option given, by its listed name where it has one, with its values.
    options: dict[str, list[Word]] = field(default_factory=dict)

    def has(self, names: str) -> bool:
        return any(name in self.options for name in names.split())

    def values(self, names: str) -> Word:
        return merge(word for name in names.split() for word in self.options.get(name, []))


def separate(usage: Usage, words: list[Word], also: str = "") -> Arguments:
    """`also` lists further options whose abbreviations should be recognised."""
    with_value = f"{usage.text} {usage.reads} {usage.writes}".split()
    listed = [*with_value, *usage.refused.split(), *also.split()]
    found = Arguments()
    pending = words[::-1]
    while pending:
        word = pending.pop()
        if word == {"--"}:
            found.operands += pending[::-1]
            break
        options = sorted(text for text in word if text.startswith("-") and text != "-")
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


def _names_in(text: str, listed: list[str], with_value: list[str]) -> list[tuple[str, str | None]]:
    if text in listed:
        return [(text, None)]
    if text.startswith("--"):
        start, equals, attached = text.partition("=")
        meant = [name for name in listed if name.startswith(start) or name == "--"]
        return [(name, attached if equals else None) for name in meant or [start]]
    names: list[tuple[str, str | None]] = []
    for index, letter in enumerate(text[1:], start=2):
        if f"-{letter}" in with_value:
            return [*names, (f"-{letter}", text[index:] or None)]
        names.append((f"-{letter}", None))
    return names
