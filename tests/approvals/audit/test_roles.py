"""Who held which role when, as the record tells it."""

import random
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import identities, people, tokens
from approvals.actions.identities import Identity
from approvals.audit import rule_history
from approvals.audit.stored import in_order
from approvals.errors import Forbidden
from approvals.models import Event, Membership, Role, User
from approvals.queries.access import System
from mayrun_verify import receipt, roles
from tests.rig.cast import fresh

SAM = Identity("https://id.example", "1", "sam")


def told(cast, name):
    spans = rule_history.roles_during([cast.team.id], None, None)
    return [(s.role, s.given_by, s.ending, s.ended_by) for s in spans if s.name == name]


@pytest.mark.parametrize("seed", range(3))
def test_at_every_moment_the_record_names_exactly_those_who_had_a_role(cast, seed):
    chance, teams, moments = random.Random(seed), [cast.team, cast.other_team], {}
    identities.sign_in(SAM, {"default": Role.REVIEWER})
    for _ in range(40):
        user = chance.choice([cast.rita, User.objects.get(name="sam")])
        if chance.random() < 0.4:
            people.set_active(user, not fresh(user).is_active, System.OPERATOR)
        elif user.is_local:
            people.set_role(
                user, chance.choice(teams), chance.choice([*Role, None, None]), System.OPERATOR
            )
        else:
            groups = {
                team.name: chance.choice(list(Role)) for team in teams if chance.random() < 0.6
            }
            with suppress(Forbidden):
                identities.sign_in(SAM, groups)
        held = Membership.objects.filter(user__is_active=True)
        moments[timezone.now()] = sorted(held.values_list("team_id", "user__name", "role"))

    spans = [s for team in teams for s in rule_history.roles_during([team.id], None, None)]

    for moment, held in moments.items():
        assert sorted((s.team, s.name, s.role) for s in spans if s.overlaps(moment, moment)) == held


def test_each_span_says_who_began_and_who_ended_it(cast):
    for role in (Role.REVIEWER, Role.AUDITOR):
        people.set_role(cast.rita, cast.team, role, cast.ada)
    people.set_active(cast.rita, False, cast.ada)
    people.set_active(cast.rita, True, System.OPERATOR)
    people.set_role(cast.rita, cast.team, None, cast.ada)
    identities.sign_in(SAM, {"default": Role.ADMIN})

    assert told(cast, "rita") == [
        ("reviewer", "the operator", "changed", "ada"),
        ("auditor", "ada", "disabled", "ada"),
        ("auditor", "the operator", "removed", "ada"),
    ]
    assert told(cast, "sam") == [("admin", "single sign-on", "", "")]


def test_an_older_record_shows_that_someone_joined_disabled_once_they_are_enabled(cast):
    people.set_active(cast.outsider, False, System.OPERATOR)
    people.set_role(cast.outsider, cast.team, Role.REVIEWER, System.OPERATOR)
    people.set_active(cast.outsider, True, System.OPERATOR)
    stored = in_order(Event.objects.filter(team_id=cast.team.id))
    *before, joined, enabled = (receipt.Event(each.fields, each.content) for each in stored)
    unsaid = {name: it for name, it in joined.data.items() if name != "disabled"}
    joined = replace(joined, fields=joined.fields | {"data": unsaid})

    spans = roles.spans([*before, joined, enabled])

    assert [span.event for span in spans if span.name == "outsider"] == [enabled.number]


def test_a_token_lasts_until_it_is_revoked_or_its_time_comes(cast, monkeypatch):
    tokens.create("ritas", cast.team, System.OPERATOR, owner=cast.rita, days=30)
    tokens.create("short", cast.team, cast.ada, days=1)
    people.set_active(cast.rita, False, cast.ada)
    later = timezone.now() + timedelta(days=40)
    monkeypatch.setattr(timezone, "now", lambda: later)

    found = rule_history.tokens_during([cast.team.id], None, None)

    assert [(t.name, t.owner, t.given_by, t.ending, t.ended_by) for t in found] == [
        ("analysts", "", "the operator", "", ""),
        ("ritas", "rita", "the operator", "revoked", "ada"),
        ("short", "ada", "ada", "expired", ""),
    ]
    assert found[2].until == cast.team.tokens.get(name="short").expires_at
    assert [t.name for t in rule_history.tokens_during([cast.team.id], later, None)] == ["analysts"]
