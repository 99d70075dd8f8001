"""What code can do to a file, and the sentence that says so."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from approvals.policy.findings import Harm
from approvals.policy.patterns import fill, is_known, quote

# A person cannot be taken to have read a longer list, so their approval covers none of it.
MAX_PATHS = 50
_SPELT_OUT = 3
_EDITS = Harm.CONTENT | Harm.PERMISSIONS
_ANYTHING = ~Harm.NONE


class Deed(Enum):
    """Each has its words, and all the harm that a person who approves them has allowed."""

    DELETE = "delete", "{}", _ANYTHING
    MOVE = "move", "{}", Harm.MOVE
    REPACK = "replace", "{} with a packed or unpacked copy", Harm.REPACKING | Harm.MOVE
    OVERWRITE = "overwrite", "{}", _EDITS
    CHANGE = "change", "{}", _EDITS
    TRUNCATE = "truncate", "{}", _EDITS | Harm.EMPTYING
    DROP_TABLE = "drop", "a table from {}", _EDITS
    DELETE_ROWS = "delete", "rows from {}", _EDITS
    SET_PERMISSIONS = "change", "the permissions of {}", Harm.PERMISSIONS
    SET_DETAILS = "change", "the owner or dates of {}", Harm.NONE

    def __init__(self, verb: str, rest: str, harm: Harm) -> None:
        self.verb, self.rest, self.harm = verb, rest, harm


@dataclass
class Victims:
    """The files that one call or command acts on, by whose they are."""

    inputs: set[str] = field(default_factory=set)
    own: set[str] = field(default_factory=set)
    # Paths that are not in the workspace, and patterns that could not be resolved.
    others: set[str] = field(default_factory=set)
    is_certain: bool = True

    @property
    def covered(self) -> tuple[str, ...]:
        return tuple(sorted(self.inputs)) if len(self.inputs) <= MAX_PATHS else ()

    def sentence(self, deed: Deed, destination: str = "") -> str:
        parts = [
            f"{whose}{'s' * (len(paths) > 1)} {listed(sorted(paths))}"
            for whose, paths in [("your input", self.inputs), ("the session's own file", self.own)]
            if paths
        ]
        if spelt := sorted(filter(is_known, self.others)):
            parts.append(listed(spelt))
        if len(spelt) < len(self.others) or not parts:
            partly_known = sorted(filter(_is_partly_known, self.others))
            like = f" ({listed(partly_known)})" if partly_known else ""
            parts.append(f"files whose names are only known at run time{like}")
        verb = f"{deed.verb.capitalize()}s" if self.is_certain else f"May {deed.verb}"
        where = f" to {quote(destination)}" if destination else ""
        return f"{verb} {deed.rest.format(', and '.join(parts))}{where}."


def listed(paths: Sequence[str]) -> str:
    if len(paths) > _SPELT_OUT:
        return f"{quote(paths[0])}, {quote(paths[1])} and {len(paths) - 2:,} more"
    *first, last = map(quote, paths)
    return f"{', '.join(first)} and {last}" if first else last


def _is_partly_known(pattern: str) -> bool:
    return not is_known(pattern) and bool(fill(pattern, "").strip("./"))
