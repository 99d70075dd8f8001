"""Who can grant a host, and what the record and the pages say of it."""

from dataclasses import replace

import pytest
from django.test import Client

from approvals.actions import (
    decisions,
    erasure,
    executions,
    policies,
    profiles,
    rehearsals,
    sessions,
    verdicts,
)
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.errors import Invalid
from approvals.models import Execution, Verdict
from approvals.policy.rules import PRESETS, Judgement
from approvals.policy.rules import Verdict as Answer
from approvals.queries.access import System
from approvals.queries.answers import message_for
from mayrun_verify import NotProven
from mayrun_verify.summary import summary
from sandbox.jobs import Ending, Outcome
from sandbox.network.settings import NetworkSettings
from sandbox.network.traffic import Connection, Result, Traffic
from sandbox.notices import NO_NETWORK
from sandbox.profiles import Profile
from tests.rig.cast import fresh, key
from tests.rig.evidence import checked, receipt_of

HOST, OTHER = "api.example.com:443", "db.example.com:5432"
ASKS = f"# Prices\n# network: {HOST}\nprint(1)\n"
AT = "2026-01-01T10:00:00.000+00:00"
ALLOWED = Connection(AT, HOST, "93.184.216.34", Result.ALLOWED, 700, 9000)
REFUSED = Connection(AT, "<b>elsewhere.test:80", "", Result.REFUSED, 0, 0, count=3)


def offer(cast, *hosts):
    profiles.define(Profile(network=NetworkSettings(hosts=hosts)), System.OPERATOR)
    cast.images.clear()
    cast.publish_image("sha256:first")


@pytest.fixture
def web(cast):
    offer(cast, HOST, OTHER)
    policies.adopt(cast.team, PRESETS["allow-all"], cast.ada)
    return cast


def ran(cast, *connections):
    request = cast.running(ASKS)
    traffic = Traffic("sha256:proxy", connections, is_complete=True)
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", None, traffic=traffic))
    return fresh(request)


def page(user, request, part=""):
    browser = Client()
    browser.force_login(user)
    return browser.get(f"/requests/{request.id}/{part}").text


def test_even_under_allow_all_only_a_person_grants_a_host(web):
    request = web.submit(ASKS)

    assert request.status == "pending"
    assert [(each.line, each.category) for each in request.verdict.findings] == [(2, "network")]
    decisions.approve(request, web.rita, request.verdict.digest)
    executions.claim(request, key(), request.verdict.digest)
    binding = executions.start(request.id, web.runner_id).binding
    assert binding.network == (HOST,)
    assert replace(binding, network=()).digest != binding.digest == request.verdict.digest


def test_a_policy_that_lets_a_grant_through_still_runs_nothing(web, monkeypatch):
    monkeypatch.setattr(
        "approvals.apart.judging.judge", lambda *_, **__: Judgement(Answer.ALLOW, ())
    )
    request = web.queued(ASKS)

    assert executions.start(request.id, web.runner_id) is None
    assert fresh(request).status == "refused"


def test_a_policy_that_denies_the_network_denies_a_grant(web):
    web.use_policy('[categories]\nnetwork = "deny"')

    assert web.submit(ASKS).status == "denied"


@pytest.mark.parametrize("asked", ["api.example.com:80", "api.example.com", "10.0.0.1:443"])
def test_the_model_is_told_which_hosts_it_can_ask_for(web, asked):
    request = web.submit(f"# network: {HOST} {asked}\nprint(1)")

    assert request.status == "refused"
    assert f"access to '{asked}', which" in message_for(request)
    assert f"can grant these for one run: {HOST}, {OTHER}." in message_for(request)


def test_a_profile_with_no_hosts_refuses_every_ask(cast):
    request = cast.submit(ASKS)

    assert request.status == "refused"
    assert "work without the network" in message_for(request)


def test_code_that_fails_for_want_of_a_network_is_told_how_to_ask(web):
    request = web.running("print(1)")

    executions.finish(request.id, Outcome(Ending.FINISHED, 1, b"", None, (NO_NETWORK,)))

    assert f"`# network: {HOST}`" in fresh(request).execution.notices[1]


@pytest.mark.parametrize(("edit", "hosts"), [("", ()), (f"# network: {OTHER}\n", (OTHER,))])
def test_an_edit_goes_through_the_same_rule(web, edit, hosts):
    request = web.submit(ASKS)
    with pytest.raises(Invalid, match=r"not saved.*'a\.test:1'"):
        decisions.edit_and_approve(
            request, web.rita, request.verdict.digest, ["# network: a.test:1"]
        )

    decisions.edit_and_approve(request, web.rita, request.verdict.digest, [f"{edit}print(2)"])
    executions.claim(request, key(), request.verdict.digest)

    assert executions.start(request.id, web.runner_id).binding.network == hosts
    assert checked(receipt_of(web.session, request))


def test_a_rehearsal_has_no_network(web):
    request = web.submit(ASKS)
    rehearsals.rehearse(request, web.rita, request.verdict.digest)

    assert rehearsals.start(request.rehearsals.get().id, web.runner_id).binding.network == ()


def test_withdrawing_a_host_voids_its_approval(web):
    request = web.queued(ASKS)
    offer(web, OTHER)

    assert executions.start(request.id, web.runner_id) is None
    assert fresh(request).close_reason == executions.VOID


def test_the_reviewer_sees_the_grant_at_its_line_and_by_the_button(web):
    request = web.submit(ASKS)

    code, _, bar = page(web.rita, request).partition('<footer class="bar"')

    assert 'class="line flagged grant" id="line-0-2"' in code
    assert bar.index(HOST) < bar.index("Approve and grant")
    assert "approving opens the network" in page(web.rita, request, "edit")


def test_connections_are_on_the_pages_and_in_the_receipt_until_erased(web):
    request = ran(web, ALLOWED, REFUSED)

    told = "\n".join(summary(checked(receipt_of(web.session, request))))
    assert f"GRANTS NETWORK ACCESS TO: {HOST}" in told
    assert f"1 allowed: {HOST}, 700 bytes sent and 9,000 received" in told
    assert f"3 refused: {REFUSED.host}" in told
    for shown in (page(web.otto, request), page(web.otto, request, "record")):
        assert "1 allowed, 3 refused" in shown
        assert "&lt;b&gt;elsewhere.test:80" in shown
        assert "no network" not in shown
    verify()
    sessions.leave(web.session)

    erasure.erase(web.session, request, "Asked to.", web.ada)

    receipt = receipt_of(web.session, request)
    assert checked(receipt)
    assert b"elsewhere" not in receipt
    assert (Execution.objects.get().traffic, Verdict.objects.get().network) == ({}, [])
    assert "no network" not in page(web.otto, request, "record")
    verify()


def test_a_lost_result_does_not_pass_for_no_connections(web):
    request = web.running(ASKS)

    executions.give_up(request.id, "the runner was lost.")

    assert "not known" in page(web.otto, request)
    assert "CONNECTIONS MAY BE MISSING" in str([*summary(checked(receipt_of(web.session)))])


@pytest.mark.parametrize(("model", "change"), [(Execution, "traffic"), (Verdict, "network")])
def test_verify_notices_a_grant_or_a_connection_that_was_hidden(web, model, change):
    ran(web, ALLOWED)

    model.objects.update(**{change: model._meta.get_field(change).default()})

    with pytest.raises(Damage):
        verify()


def test_a_receipt_whose_run_reached_an_ungranted_host_does_not_verify(web):
    ran(web, replace(ALLOWED, host=OTHER))

    with pytest.raises(NotProven, match="not granted"):
        checked(receipt_of(web.session))


def test_a_receipt_whose_grant_no_person_gave_does_not_verify(web, monkeypatch):
    monkeypatch.setattr(
        "approvals.apart.judging.judge", lambda *_, **__: Judgement(Answer.ALLOW, ())
    )
    monkeypatch.setattr(verdicts.Verdict, "allows", True)
    ran(web, ALLOWED)

    with pytest.raises(NotProven, match="left to the policy"):
        checked(receipt_of(web.session))


@pytest.mark.parametrize("part", ["", "edit"])
def test_a_grant_in_a_confidential_session_says_what_it_could_carry_out(web, client, part):
    web.with_inputs({"staff.csv": b"name\nAsha\n"}, confidential=["staff.csv"])
    request = web.submit(ASKS)
    client.force_login(web.rita)

    page = client.get(f"/requests/{request.id}/{part}").text

    assert "confidential data, such as <bdi>staff.csv</bdi>: all of it could leave" in page
