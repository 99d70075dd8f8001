"""Puts sign-ins on the record. Failures are tallied, so that a flood of them makes few events."""

from datetime import timedelta
from enum import StrEnum

from django.db.models import F, Q
from django.utils import timezone

from approvals.actions.people import record_for_each_team
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.models import EventKind, FailureTally, User
from approvals.queries.access import System

BETWEEN_FAILURE_EVENTS = timedelta(hours=1)


class Means(StrEnum):
    PASSWORD = "password"
    TOTP = "totp"
    RECOVERY_CODE = "recovery_code"
    OIDC = "oidc"


class Failure(StrEnum):
    PASSWORD = EventKind.USER_SIGN_IN_FAILED
    CODE = EventKind.USER_CODE_REFUSED
    OIDC = EventKind.USER_SIGN_IN_REFUSED


@writing()
def note_success(user: User, means: Means) -> None:
    _record_tallies(Q(user=user) | Q(due_at__lte=timezone.now()))
    record_for_each_team(user, EventKind.USER_SIGNED_IN, user, means=means.value)


@writing()
def note_failure(user: User | None, failure: Failure) -> None:
    """An unknown name is left out: it is often a password typed into the wrong box."""
    now = timezone.now()
    tally, _ = FailureTally.objects.get_or_create(
        user=user, kind=failure.value, defaults={"due_at": now}
    )
    FailureTally.objects.filter(id=tally.id).update(attempts=F("attempts") + 1)
    _record_tallies(Q(due_at__lte=now))


def _record_tallies(which: Q) -> None:
    for tally in FailureTally.objects.filter(which, attempts__gt=0).select_related("user"):
        kind = EventKind(tally.kind)
        if tally.user:
            record_for_each_team(tally.user, kind, System.CONSOLE, attempts=tally.attempts)
        else:
            record(Entry(kind=kind, data={"attempts": tally.attempts}))
        tally.attempts, tally.due_at = 0, timezone.now() + BETWEEN_FAILURE_EVENTS
        tally.save()
