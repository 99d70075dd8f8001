"""Compares teams, tokens and the rules that code runs under with the events that recorded them."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from django.db.models import Max

from approvals.audit import entries
from approvals.audit.checks import Damage, compare
from approvals.audit.log import Entry
from approvals.audit.stored import Stored, in_order
from approvals.models import (
    Event,
    EventKind,
    PolicyVersion,
    ProfileVersion,
    Retention,
    SelfTest,
    Team,
    Token,
)


def check_all() -> None:
    _compare(PolicyVersion, entries.policy_adopted, EventKind.POLICY_ADOPTED, "a policy")
    _compare(ProfileVersion, entries.profile_defined, EventKind.PROFILE_DEFINED, "a profile")
    _compare(SelfTest, entries.self_tested, EventKind.PROFILE_SELF_TESTED, "a self-test")
    _check_profiles_in_force()
    _check_teams()
    _check_tokens()
    for team in Team.objects.all():
        _check_retention(team)


def _compare(model: Any, entry_of: Callable[[Any], Entry], kind: EventKind, subject: str) -> None:
    for row, event in zip_longest(model.objects.order_by("id").iterator(50), _events(kind=kind)):
        compare(entry_of(row) if row else None, event, subject)


def _check_profiles_in_force() -> None:
    latest = ProfileVersion.objects.values("name").annotate(last=Max("id"))
    current = ProfileVersion.objects.filter(is_current=True)
    if set(current.values_list("id", flat=True)) != {row["last"] for row in latest}:
        raise Damage("A profile in force is not the one that was last defined.")


def _check_teams() -> None:
    recorded = {e.fields["team"]: e.content["name"] for e in _events(kind=EventKind.TEAM_CREATED)}
    if recorded != dict(Team.objects.values_list("id", "name")):
        raise Damage("The teams, or their names, are not the recorded ones.")


def _check_tokens() -> None:
    """A request's story names the owner of its agent's token."""
    tokens = Token.objects.order_by("id").values_list("id", "role", "owner", "team", "name")
    for shown, event in zip_longest(tokens.iterator(), _events(kind=EventKind.TOKEN_CREATED)):
        if event is None:
            raise Damage(f"The record has no token.created event for the token {shown[-1]}.")
        data = [event.fields["data"][name] for name in ("token", "role", "owner")]
        if shown != (*data, event.fields["team"], event.content["name"]):
            raise Damage(f"The token that event {event.number} created was changed or removed.")


def _check_retention(team: Team) -> None:
    days, hold_reason = None, ""
    kinds = (EventKind.RETENTION_SET, EventKind.HOLD_PLACED, EventKind.HOLD_LIFTED)
    for event in _events(team_id=team.id, kind__in=kinds):
        if (kind := event.fields["kind"]) == EventKind.RETENTION_SET:
            days = event.fields["data"]["days"]
        else:
            hold_reason = event.content["reason"] if kind == EventKind.HOLD_PLACED else ""
    rule = Retention.of(team)
    if (rule.days, rule.hold_reason) != (days, hold_reason):
        raise Damage(f"The retention period or legal hold of {team.name} is not the recorded one.")


def _events(**filters: object) -> Iterator[Stored]:
    return in_order(Event.objects.filter(**filters))
