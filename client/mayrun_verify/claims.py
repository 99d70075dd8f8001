"""What a pack proves and what it does not, as the page, the report and the verifier say it."""

from collections.abc import Iterable
from enum import StrEnum


class Scope(StrEnum):
    PERIOD = "period"
    FILE = "file"
    SEARCH = "search"


def scope_of(filters: Iterable[str]) -> Scope:
    """Takes the names of a search's filters."""
    narrowing = set(filters) - {"since", "until"}
    if narrowing in ({"file"}, {"file", "opened"}):
        return Scope.FILE
    return Scope.SEARCH if narrowing else Scope.PERIOD


_COMPLETE = {
    Scope.PERIOD: ["It lists every request that the team submitted in the period."],
    Scope.FILE: [
        "It lists every request of the team's period that could reach the file or that wrote it, "
        "unless it says that it is not proven complete. It holds the others' lists of files."
    ],
    Scope.SEARCH: [],
}
_INCOMPLETE = {
    Scope.PERIOD: [],
    Scope.FILE: [
        "That a request did not have the file, if its list of files was erased or has a masked "
        "name. The verifier names each such request."
    ],
    Scope.SEARCH: [
        "That no other request matches the search. The console chose these. For that proof, make "
        "a pack of a whole period, or of a period and a file.",
        "That a listed request has no further event, such as a later decision or a run.",
    ],
}


def proves(scope: Scope) -> list[str]:
    return [
        *_COMPLETE[scope],
        "Each listed request is as the signed record has it, and so is its row of the table, but "
        "for any part that has a masked value.",
        "Each listed run had its approval first, and each held result left only when released.",
        "No change of the team's policy, allowed profiles, roles or tokens is left out.",
    ]


def does_not_prove(scope: Scope) -> list[str]:
    return [
        *_INCOMPLETE[scope],
        "That the record was true when it was written, or that no code ran outside Mayrun.",
        "That the key's holder did not rewrite the record since, unless you also give the verifier "
        "a checkpoint that you kept, or the root of a time-stamping authority.",
        "What a part with a masked value says, such as a request's code. It comes with "
        "placeholders, which no signature of the record covers. The verifier lists such parts.",
        "What was erased, or what a masked value was. The pack holds neither.",
    ]
