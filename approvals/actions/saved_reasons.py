"""The reasons for rejection that a team's reviewers can give with one key."""

from approvals import limits
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Invalid, TooLarge
from approvals.models import EventKind, SavedReason, Team
from approvals.queries.access import Administrator, Permission, ensure
from approvals.text import checked_text


@writing()
def add(team: Team, text: str, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    text = checked_text(text, "reason", limits.TITLE_LENGTH)
    if not text:
        raise Invalid("Write the reason to save.")
    if team.saved_reasons.count() >= limits.SAVED_REASONS:
        raise TooLarge(f"A team has {limits.SAVED_REASONS} saved reasons at most. Remove one.")
    if SavedReason.objects.get_or_create(team=team, text=text)[1]:
        record(
            Entry(kind=EventKind.SAVED_REASON_ADDED, by=by, team=team.id, content={"reason": text})
        )


@writing()
def remove(team: Team, reason_id: str, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    for saved in team.saved_reasons.all():
        if str(saved.id) == reason_id:
            content = {"reason": saved.text}
            record(Entry(kind=EventKind.SAVED_REASON_REMOVED, by=by, team=team.id, content=content))
            saved.delete()
