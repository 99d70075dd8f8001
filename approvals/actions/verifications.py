"""Verifications in the background: those that auditors start, and the console's own."""

import logging
import math
from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from approvals import limits
from approvals.actions import checkpoints, tasks
from approvals.actions.writing import writing
from approvals.audit import verify
from approvals.audit.checks import Damage, Progress
from approvals.audit.damage import as_told_to
from approvals.errors import Conflict, Forbidden, TooFast
from approvals.models import Event, EventKind, Task, User, Verification
from approvals.queries.access import Permission, teams_where
from mayrun_verify.notes import PublicKey

logger = logging.getLogger(__name__)

_KIND = Task.Kind.VERIFICATION
_HOUR = timedelta(hours=1)


@writing()
def ask(by: User, notes: Mapping[str, str], trusted: Sequence[PublicKey]) -> Task:
    """Takes what `verify` does: checkpoints by name, and whose to believe."""
    if not (team_ids := [team.id for team in teams_where(by, Permission.AUDIT)]):
        raise Forbidden("Only auditors and admins can start a verification.")
    own = Task.of(by).filter(kind=_KIND)
    if own.filter(state__in=Task.OPEN).exists():
        raise Conflict("Your last verification has not ended. Wait for it, or cancel it.")
    recent = list(own.filter(asked_at__gt=timezone.now() - _HOUR).order_by("asked_at"))
    if len(recent) >= limits.VERIFICATIONS_AN_HOUR:
        seconds = math.ceil((recent[0].asked_at + _HOUR - timezone.now()).total_seconds())
        raise TooFast(
            f"You can start {limits.VERIFICATIONS_AN_HOUR} verifications in an hour. "
            f"Try again in {math.ceil(seconds / 60)} min.",
            seconds,
        )
    asked = {"checkpoints": dict(notes), "trusted": [str(key) for key in trusted]}
    return tasks.add(kind=_KIND, user=by, team_ids=team_ids, asked=asked)


def ask_if_due() -> None:
    if _is_due():
        with writing():
            if _is_due():
                tasks.add(kind=_KIND, asked={"checkpoints": {}, "trusted": []})


def carry_out(task: Task, progress: Progress) -> None:
    trusted = [PublicKey.parse(key) for key in task.asked["trusted"]]
    try:
        verified = verify.verify(task.asked["checkpoints"], trusted, progress)
    except Damage as damage:
        logger.error("The verification %s found damage. %s", task.id, damage)
        events, result = None, {"damage": as_told_to(task.team_ids, damage)}
    else:
        events = verified.events
        result = {"events": events, "signed": verified.signed, "root": verified.root.hex()}
    with writing():
        tasks.finish(task, result)
        # Anyone can sign a false checkpoint with a key of their own. That is no news for others.
        if events is not None or _are_the_consoles(trusted):
            checkpoints.note_verification(events)


def _are_the_consoles(keys: Sequence[PublicKey]) -> bool:
    adopted = Event.objects.filter(kind=EventKind.KEY_ADOPTED)
    return not keys or {str(key) for key in keys} <= {e.fields["data"]["key"] for e in adopted}


def _is_due() -> bool:
    if not (period := timedelta(hours=settings.MAYRUN_VERIFY_HOURS)):
        return False
    last, first = Verification.objects.last(), Event.objects.first()
    since = last.verified_at if last else first and first.at
    long_ago = timezone.now() - period
    if not since or since > long_ago:
        return False
    all_of_them = Task.objects.filter(kind=_KIND)
    # One that failed is not tried again at once.
    tried = all_of_them.filter(user=None, asked_at__gt=long_ago)
    return not (tried | all_of_them.filter(state__in=Task.OPEN)).exists()
