"""Changes settings in a policy's TOML, and leaves its comments and layout as they are."""

import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from approvals.diffs import common_start
from approvals.errors import Invalid
from console.visible import visible

# Such as ("name",) or ("categories", "network").
Key = tuple[str, ...]


def plain(text: str) -> str:
    """As a policy is stored."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def settings_in(text: str) -> dict[Key, Any]:
    found: dict[Key, Any] = {}
    for name, value in tomllib.loads(text).items():
        if isinstance(value, dict):
            found |= {(name, inner): each for inner, each in value.items()}
        else:
            found[name,] = value
    return found


def restored(posted: str, original: str) -> str:
    """A page draws unseen characters as symbols. A line that was not edited gets them back."""
    lines = {visible(line): line for line in original.split("\n")}
    return "\n".join(lines.get(line, line) for line in posted.split("\n"))


def merged(base: str, mine: str, theirs: str) -> str:
    """Theirs, with the settings that I changed. A list keeps what each of us did to it."""
    old, new, other = map(settings_in, (base, mine, theirs))
    changes = {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}
    for key, value in changes.items():
        was, now = old.get(key, []), other.get(key)
        # Without `may_reveal` a policy has the default roles, so that list is never added up.
        if isinstance(now, list) and now != was and key != ("may_reveal",):
            kept = [each for each in now if each not in was or each in (value or ())]
            changes[key] = kept + [each for each in value or () if each not in was + kept]
    return with_changes(theirs, changes)


def with_changes(text: str, changes: Mapping[Key, Any]) -> str:
    """None takes a setting out."""
    wanted = {
        key: each for key, each in (settings_in(text) | {**changes}).items() if each is not None
    }
    try:
        for key, value in changes.items():
            text = _with_change(text, key, value)
        # The console reads policies with another parser, which has the last word.
        if settings_in(text) == wanted:
            return text
    except (TOMLKitError, tomllib.TOMLDecodeError):
        pass
    raise Invalid("That change does not fit this file's layout. Make it in the TOML.")


def _with_change(text: str, key: Key, value: Any) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    if len(key) > 1:
        if key[0] not in document:
            return text if value is None else _with_table(text, key, value)
        table = document[key[0]]
    name = key[-1]
    if value is None:
        table.pop(name, None)
    elif name not in table:
        table[name] = value
        return _above_next_comment(text, document.as_string())
    elif isinstance(table[name], Array):
        _refill(table[name], value)
        # After a line with several items, tomlkit writes a new one into that line's comment.
        if settings_in(document.as_string())[key] != value:
            table[name] = value
    else:
        table[name] = value
    return document.as_string()


def _with_table(text: str, key: Key, value: Any) -> str:
    return text.rstrip("\n") + "\n\n" + tomlkit.dumps({key[0]: {key[1]: value}})


def _refill(array: Array, values: list[Any]) -> None:
    """Item by item, so that each keeps its comment."""
    for index in reversed(range(len(array))):
        if array[index] not in values:
            del array[index]
    for index, value in enumerate(values):
        if array[index : index + 1] != [value]:
            array.insert(index, value)
    while len(array) > len(values):
        del array[-1]


def _above_next_comment(before: str, after: str) -> str:
    """tomlkit puts a new setting between the next table and the comment that introduces it."""
    old, new = before.split("\n"), after.split("\n")
    at = common_start(old, new)
    added = [line for line in new[at : at + len(new) - len(old)] if line]
    if len(added) != 1 or not "".join(old[at : at + 1]).lstrip().startswith("["):
        return after
    while at and old[at - 1].lstrip().startswith("#"):
        at -= 1
    while at and not old[at - 1].strip():
        at -= 1
    return "\n".join([*old[:at], *added, *old[at:]])
