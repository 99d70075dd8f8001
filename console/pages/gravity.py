"""How much is at stake in a request, to tell its worst finding and to rank it among others."""

from enum import IntEnum, auto

from approvals.models import Request, Status
from approvals.policy.findings import Category, Finding, Harm
from approvals.policy.results import Concern, Objection


class Gravity(IntEnum):
    """The worst first. What a sandbox cannot stop comes before what it would."""

    NO_SANDBOX = auto()
    GRANT = auto()
    LOSES_A_FILE = auto()
    PLANTS_A_FILE = auto()
    HIDES_TEXT = auto()
    CHANGES_A_FILE = auto()
    DISCLOSES = auto()
    NETWORK = auto()
    RUNS_UNREAD_CODE = auto()
    HARMS_UNNAMED_FILES = auto()
    LOOKS_AROUND = auto()
    STARTS_PROGRAMS = auto()
    UNRECOGNISED = auto()
    ONLY_IMPORTS = auto()
    NOTHING = auto()

    @property
    def is_grave(self) -> bool:
        return self <= Gravity.HIDES_TEXT


_OF_CATEGORY = {
    Category.HIDDEN_TEXT: Gravity.HIDES_TEXT,
    Category.NETWORK: Gravity.NETWORK,
    Category.DYNAMIC_CODE: Gravity.RUNS_UNREAD_CODE,
    Category.DESERIALISATION: Gravity.RUNS_UNREAD_CODE,
    Category.DESTRUCTIVE: Gravity.HARMS_UNNAMED_FILES,
    Category.OUTSIDE_WORKSPACE: Gravity.LOOKS_AROUND,
    Category.ENVIRONMENT: Gravity.LOOKS_AROUND,
    Category.PROCESS: Gravity.STARTS_PROGRAMS,
    Category.INSTALL: Gravity.STARTS_PROGRAMS,
}
_LOSSES = Harm.DELETION | Harm.EMPTYING


def of_finding(finding: Finding) -> Gravity:
    if finding.paths:
        return Gravity.LOSES_A_FILE if finding.harm & _LOSSES else Gravity.CHANGES_A_FILE
    if finding.message.startswith("Imports "):
        return Gravity.ONLY_IMPORTS
    if finding.category is Category.DESTRUCTIVE and "your inputs" in finding.message:
        # There are too many for `paths` to name.
        return Gravity.LOSES_A_FILE
    return _OF_CATEGORY.get(finding.category, Gravity.UNRECOGNISED)


def of_objection(objection: Objection) -> Gravity:
    if objection.concern is Concern.DESTRUCTIVE:
        is_lost = objection.message.startswith(("Deletes", "Empties"))
        return Gravity.LOSES_A_FILE if is_lost else Gravity.CHANGES_A_FILE
    return Gravity.PLANTS_A_FILE if objection.concern is Concern.PLANTED else Gravity.DISCLOSES


def of_request(request: Request) -> Gravity:
    """At the gate where it waits."""
    if request.status == Status.AWAITING_RELEASE:
        return min(map(of_objection, request.held_result.objections), default=Gravity.NOTHING)
    verdict = request.verdict
    assert verdict
    if verdict.self_test.profile.profile.has_no_walls:
        return Gravity.NO_SANDBOX
    if verdict.network:
        return Gravity.GRANT
    return min(map(of_finding, verdict.findings), default=Gravity.NOTHING)
