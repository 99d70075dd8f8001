"""Checks that a group's decision, or a standing approval, covered only what its reviewer saw."""

from itertools import zip_longest

from approvals.audit import entries
from approvals.audit.checks import Damage, compare
from approvals.audit.stored import Stored, in_order
from approvals.models import Decision, Event, EventKind, Request, StandingApproval, Verdict
from approvals.queries.bundles import Bundle
from approvals.queries.groups import case_of
from approvals.queries.standing import is_within


def check_all() -> None:
    """What belongs to no one request."""
    rows = StandingApproval.objects.select_related("decision__reviewer", "ended_by")
    granted, ended = (
        in_order(Event.objects.filter(kind=kind))
        for kind in (EventKind.STANDING_GRANTED, EventKind.STANDING_ENDED)
    )
    for row, event in zip_longest(rows.order_by("granted_in").iterator(), granted):
        compare(entries.standing_granted(row) if row else None, event, "a standing approval")
        has_ended = [row.ended_at, row.ended_in_id, row.end or None]
        if row.granted_in_id != event.number or has_ended.count(None) not in (0, len(has_ended)):
            raise Damage(f"Standing approval {row.id} is not the recorded one.")
    for row, event in zip_longest(rows.exclude(ended_in=None).order_by("ended_in"), ended):
        compare(entries.standing_ended(row) if row else None, event, "a standing approval")
        if row.ended_in_id != event.number:
            raise Damage(f"The end of standing approval {row.id} is not the recorded one.")
    groups = Event.objects.filter(kind=EventKind.GROUP_DECIDED)
    for event in in_order(groups):
        _check_group(event)
    if stray := Decision.objects.exclude(group=None).exclude(group__in=groups).first():
        raise Damage(f"Request {stray.request_id} was decided in a group that is not recorded.")


def _check_group(event: Stored) -> None:
    data, members = event.fields["data"], Decision.objects.filter(group=event.number)
    found = members.values_list("request_id", "reviewer_id", "approved", "likeness")
    votes = sorted((str(request_id), by, approved) for request_id, by, approved, _ in found)
    by = event.fields["actor"]["id"]
    shown = sorted((request_id, by, data["approved"]) for request_id in data["requests"])
    likenesses = {likeness for *_, likeness in found if likeness}
    if votes != shown or data["request"] not in data["requests"] or len(likenesses) > 1:
        raise Damage(f"The group in event {event.number} is not the one that was decided.")


def check_request(rows: Bundle, events: list[Stored], *, is_erased: bool) -> None:
    request = rows.request
    for verdict in rows.verdicts:
        if verdict.standing and not _was_in_force(verdict.standing, verdict, events):
            raise Damage(f"Request {request.id} rests on a standing approval that had ended.")
        if verdict.standing and not is_erased and not _is_covered(request, verdict):
            raise Damage(f"Request {request.id} is outside the standing approval that it rests on.")
    for decision in () if is_erased else rows.decisions:
        standing = getattr(decision, "standing", None)
        if not (standing or decision.group_id):
            continue
        case = case_of(decision.verdict, request.session)
        if decision.group_id and decision.likeness != case.likeness:
            raise Damage(f"Request {request.id} was decided in a group of other code.")
        if standing and not (
            is_within(standing, standing.salt, request.session, case)
            and set(standing.seals) <= case.seals(standing.salt, is_exact=not standing.session_id)
        ):
            raise Damage(f"Standing approval {standing.id} covers more than was shown.")


def _was_in_force(standing: StandingApproval, verdict: Verdict, events: list[Stored]) -> bool:
    kinds = (EventKind.REQUEST_JUDGED, EventKind.EXECUTION_STARTED)
    uses = [event.number for event in events if event.fields["kind"] in kinds]
    return (
        (standing.granted_in_id or 0) < uses[0]
        and uses[-1] < (standing.ended_in_id or uses[-1] + 1)
        and verdict.judged_at < standing.expires_at
    )


def _is_covered(request: Request, verdict: Verdict) -> bool:
    assert verdict.standing
    policy, case = verdict.policy.policy, case_of(verdict, request.session)
    return (
        (verdict.answer, verdict.revision.number, policy.approvals_needed) == ("review", 1, 1)
        and policy.standing_approvals
        and not verdict.network
        and not case.runs_unread_code
        and is_within(verdict.standing, verdict.standing_salt, request.session, case)
    )
