"""Which waiting requests have the same code and findings, and so can be decided together."""

import hashlib

from django.core.cache.backends.locmem import LocMemCache

from approvals.models import Request, Session, Status, Verdict
from mayrun_verify.terms import Case

# By a quicker hash of the same case. Canonical JSON takes a Python call for each line of code.
_likenesses = LocMemCache(__name__, {"TIMEOUT": None, "OPTIONS": {"MAX_ENTRIES": 10_000}})


def case_of(verdict: Verdict, session: Session) -> Case:
    code, findings = verdict.revision.stored, verdict.stored_findings
    test = verdict.self_test
    binding = {
        "image": test.image_id,
        "profile": test.profile.definition,
        "modules": verdict.modules,
        "datasets": session.datasets,
    }
    return Case(code, findings, binding, verdict.kernel, session.has_work_dir)


def likeness_of(request: Request) -> str:
    """Within a team, requests that have the same one are a group. It takes a judged request."""
    assert request.verdict
    case = case_of(request.verdict, request.session)
    key = hashlib.sha256(repr(case).encode()).hexdigest()
    return str(_likenesses.get_or_set(key, lambda: case.likeness))


def group_of(request: Request) -> list[Request]:
    """The other requests that wait with the same likeness, oldest first."""
    if request.verdict is None:
        return []
    same_code = Request.objects.filter(
        team_id=request.team_id,
        status=Status.PENDING,
        verdict__revision__sha256=request.verdict.revision.sha256,
    )
    parts = ("session__token", "verdict__revision", "verdict__self_test__profile")
    others = same_code.exclude(id=request.id).select_related(*parts).order_by("submitted_at")
    likeness = likeness_of(request)
    return [each for each in others if likeness_of(each) == likeness]
