"""A team's retention period and legal hold, and the erasures that the period brings."""

from approvals import limits
from approvals.actions import erasure
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Invalid
from approvals.models import EventKind, Retention, Team
from approvals.queries import erasable, obstacles
from approvals.queries.access import Administrator, Permission, System, ensure
from approvals.text import checked_text

# Any six calendar months fit in this.
SIX_MONTHS = 184
MAX_DAYS = 36_500
SHORT_PERIOD = (
    "That is under six months, the least for which the EU AI Act has the logs of a "
    "high-risk system kept. Check what applies to you."
)


@writing()
def set_period(team: Team, days: int | None, by: Administrator) -> None:
    """With None, everything is kept."""
    ensure(by, Permission.ADMINISTER, team.id)
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise Invalid(f"A retention period is from 1 to {MAX_DAYS:,} days.")
    Retention.objects.update_or_create(team=team, defaults={"days": days})
    record(Entry(kind=EventKind.RETENTION_SET, by=by, team=team.id, data={"days": days}))


@writing()
def set_hold(team: Team, reason: str, by: Administrator, *, held: bool) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    if not (reason := checked_text(reason, "reason", limits.REASON_LENGTH)):
        raise Invalid("Say why. The reason goes on the record.")
    if bool(Retention.of(team).hold_reason) == held:
        raise Conflict(f"{team.name} is {'already' if held else 'not'} under a legal hold.")
    Retention.objects.update_or_create(team=team, defaults={"hold_reason": reason if held else ""})
    kind = EventKind.HOLD_PLACED if held else EventKind.HOLD_LIFTED
    record(Entry(kind=kind, by=by, team=team.id, content={"reason": reason}))


def enforce(most: int = 200) -> int:
    """Returns how many sessions it erased."""
    erased = 0
    for rule in Retention.objects.filter(hold_reason="").exclude(days=None):
        reason = f"It was older than the team's retention period of {rule.days} days."
        for session in erasable.past_period(rule.team, rule.days or 0)[: most - erased]:
            with writing():
                is_unchanged = Retention.of(rule.team).days == rule.days
                if is_unchanged and not obstacles.to_erasure(session, None):
                    erasure.store_erasure(session, None, reason, System.CONSOLE)
                    erased += 1
    return erased
