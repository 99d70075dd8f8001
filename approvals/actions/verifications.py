"""Verifications in the background: those that auditors start, and the console's own."""

import logging
import math
from dataclasses import asdict, dataclass, field
from datetime import timedelta

from cryptography.x509 import load_pem_x509_certificate
from django.conf import settings
from django.utils import timezone

from approvals import limits
from approvals.actions import checkpoints, tasks
from approvals.actions.writing import writing
from approvals.audit.checks import Damage, Progress
from approvals.audit.damage import as_told_to
from approvals.audit.stamped import Trust
from approvals.audit.verify import Verified, verify
from approvals.errors import Conflict, Forbidden, TooFast
from approvals.models import Event, EventKind, Task, User, Verification
from approvals.queries.access import Permission, teams_where
from mayrun_verify.notes import PublicKey, from_base64

logger = logging.getLogger(__name__)

_KIND = Task.Kind.VERIFICATION
_HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Kept:
    """What an auditor has the record checked against, as text."""

    # Notes, by name.
    checkpoints: dict[str, str] = field(default_factory=dict)
    # The public keys to believe.
    trusted: list[str] = field(default_factory=list)
    # In base64, by their checkpoint's name.
    stamps: dict[str, str] = field(default_factory=dict)
    # Root certificates, in PEM.
    authorities: list[str] = field(default_factory=list)

    def verify(self, progress: Progress) -> Verified:
        keys = [PublicKey.parse(key) for key in self.trusted]
        roots = [load_pem_x509_certificate(each.encode()) for each in self.authorities]
        stamps = ((name, from_base64(stamp)) for name, stamp in self.stamps.items())
        return verify(self.checkpoints, keys, progress, Trust(roots, stamps) if roots else None)

    @property
    def could_be_made_up(self) -> bool:
        """Anyone can sign a false checkpoint or stamp with a key of their own."""
        adopted = Event.objects.filter(kind=EventKind.KEY_ADOPTED)
        own = (event.fields["data"]["key"] for event in adopted)
        return bool(self.authorities or (self.trusted and set(self.trusted).difference(own)))


@writing()
def ask(by: User, kept: Kept) -> Task:
    if not (team_ids := [team.id for team in teams_where(by, Permission.AUDIT)]):
        raise Forbidden("Only auditors and admins can start a verification.")
    own = Task.of(by).filter(kind=_KIND)
    if own.filter(state__in=Task.OPEN).exists():
        raise Conflict("Your last verification has not ended. Wait for it, or cancel it.")
    recent = sorted(
        own.filter(asked_at__gt=timezone.now() - _HOUR).values_list("asked_at", flat=True)
    )
    if len(recent) >= limits.VERIFICATIONS_AN_HOUR:
        seconds = math.ceil((recent[0] + _HOUR - timezone.now()).total_seconds())
        raise TooFast(
            f"You can start {limits.VERIFICATIONS_AN_HOUR} verifications in an hour. "
            f"Try again in {math.ceil(seconds / 60)} min.",
            seconds,
        )
    # Only the last is shown, and what was given for each can be megabytes.
    own.update(asked={})
    return tasks.add(kind=_KIND, user=by, team_ids=team_ids, asked=asdict(kept))


def ask_if_due() -> None:
    if _is_due():
        with writing():
            if _is_due():
                tasks.add(kind=_KIND)


def carry_out(task: Task, progress: Progress) -> None:
    kept = Kept(**task.asked)
    try:
        verified = kept.verify(progress)
    except Damage as damage:
        logger.error("The verification %s found damage. %s", task.id, damage)
        events = None
        result: dict[str, object] = {"damage": as_told_to(task.team_ids, damage)}
    else:
        events = verified.events
        result = {"events": events, "signed": verified.signed}
        if times := verified.timeline:
            result |= {"stamped": times.covered, "gap": times.summary}
    with writing():
        tasks.finish(task, result)
        # Every team's auditors see this.
        if events is not None or not kept.could_be_made_up:
            checkpoints.note_verification(events)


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
