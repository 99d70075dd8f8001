"""A share of the runs that no person saw is looked at afterwards. Nobody waits for that."""

import secrets

from django.utils import timezone

from approvals import limits
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.errors import Conflict
from approvals.models import Erasure, Request, SpotCheck, User, Verdict
from approvals.queries import obstacles
from approvals.queries.access import Permission, ensure
from approvals.text import checked_text

# An agent must not be able to tell which of its runs will be drawn.
_chance = secrets.SystemRandom()


def draw(request: Request, verdict: Verdict) -> None:
    is_unseen = (verdict.allows or verdict.standing_id) and not request.is_file_operation
    if is_unseen and _chance.random() * 100 < verdict.policy.policy.spot_check_percent:
        check = SpotCheck.objects.create(request=request)
        publish(request, entries.spot_check_drawn(request, check))


@writing()
def answer(request: Request, reviewer: User, reason: str = "", *, is_fine: bool) -> None:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    check = SpotCheck.objects.filter(request=request).first()
    if check is None:
        raise Conflict("This run was not drawn for a spot check.")
    if Erasure.objects.filter(request=request).exists():
        raise Conflict("This run was erased, so there is nothing left to check.")
    if check.reviewer:
        raise Conflict(f"{check.reviewer.name} has already checked this run.")
    if is_fine and (obstacle := obstacles.to_passing(request, reviewer)):
        raise Conflict(obstacle)
    check.reviewer, check.is_fine, check.answered_at = reviewer, is_fine, timezone.now()
    check.reason = checked_text(reason, "reason", limits.REASON_LENGTH)
    check.save()
    publish(request, entries.spot_check_answered(request, check))
