"""Changes settings in a policy's TOML, and leaves its comments and layout as they are."""

import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from approvals.diffs import common_start
from approvals.errors import Invalid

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


def differences(before: str, after: str) -> dict[Key, Any]:
    old, new = settings_in(before), settings_in(after)
    return {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}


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
