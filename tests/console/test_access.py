"""Every route, tried by every kind of caller. A new route fails here until it has a rule."""

import re

import pytest
from django.test import Client
from django.urls import get_resolver

from approvals.access import System
from approvals.actions import sessions, tokens
from approvals.models import Token
from tests.rig.cast import fresh

MEMBERS = {"rita", "otto", "ada"}
REVIEWERS = {"rita", "ada"}
USERS = {*MEMBERS, "outsider"}
AUDITORS = {"otto", "ada", "outsider"}
AUDITOR_TOKENS = {"auditor token", "outside auditor token"}
TOKENS = {"agent", "another agent", "outside agent", *AUDITOR_TOKENS}
EVERYONE = {*USERS, *TOKENS, "monitor", "nobody"}
METRICS_TOKEN = "a token for the monitor alone"

RULES = {
    "GET ": USERS,
    "GET history/": USERS,
    "GET requests/<uuid:request_id>/": MEMBERS,
    "POST requests/<uuid:request_id>/approve": REVIEWERS,
    "POST requests/<uuid:request_id>/reject": REVIEWERS,
    "POST requests/<uuid:request_id>/stop": REVIEWERS,
    "GET spot-checks/": USERS,
    "GET requests/<uuid:request_id>/edit": REVIEWERS,
    "POST requests/<uuid:request_id>/edit": REVIEWERS,
    "POST requests/<uuid:request_id>/rehearse": REVIEWERS,
    "POST requests/<uuid:request_id>/check": REVIEWERS,
    "GET requests/<uuid:request_id>/rehearsals/<uuid:rehearsal_id>/output": MEMBERS,
    "GET requests/<uuid:request_id>/rehearsals/<uuid:rehearsal_id>/changes/<int:index>": MEMBERS,
    "GET admin/<str:name>/policy/": {"ada"},
    "POST admin/<str:name>/policy/": {"ada"},
    "GET requests/<uuid:request_id>/output": MEMBERS,
    "GET requests/<uuid:request_id>/workspace/<int:index>": MEMBERS,
    "GET requests/<uuid:request_id>/changes/<int:index>": MEMBERS,
    "GET sessions/<uuid:session_id>/": MEMBERS,
    "POST sessions/<uuid:session_id>/end": REVIEWERS,
    "GET audit/": {"otto", "ada", "outsider"},
    "GET audit/events/": {"otto", "ada", "outsider"},
    "GET audit/export": AUDITORS,
    "GET audit/events/export": AUDITORS,
    "GET audit/oversight/": AUDITORS,
    "GET audit/integrity/": AUDITORS,
    "POST audit/integrity/checkpoint": AUDITORS,
    "GET audit/retention/": AUDITORS,
    "POST audit/retention/<str:name>": {"ada"},
    "GET requests/<uuid:request_id>/record": MEMBERS,
    "GET requests/<uuid:request_id>/receipt": MEMBERS,
    "GET sessions/<uuid:session_id>/receipt": MEMBERS,
    "GET requests/<uuid:request_id>/erase": {"ada"},
    "POST requests/<uuid:request_id>/erase": {"ada"},
    "GET sessions/<uuid:session_id>/erase": {"ada"},
    "POST sessions/<uuid:session_id>/erase": {"ada"},
    "GET api/v1/export": AUDITOR_TOKENS,
    "GET api/v1/checkpoint": AUDITOR_TOKENS,
    "GET api/v1/requests/<uuid:request_id>/receipt": {"auditor token"},
    "GET api/v1/sessions/<uuid:session_id>/receipt": {"auditor token"},
    "GET admin/": {"ada", "outsider"},
    "GET admin/<str:name>/": {"ada"},
    "POST admin/<str:name>/": {"ada"},
    "GET account/": USERS,
    "GET sign-in/": EVERYONE,
    "POST sign-out/": set(),
    "GET healthz": EVERYONE,
    "GET readyz": EVERYONE,
    "GET metrics": {"monitor"},
    "GET api/v1/": set(),
    "GET api/v1/openapi.json": EVERYONE,
    "GET api/v1/docs": EVERYONE,
    "GET api/v1/requests/<uuid:request_id>/watch": {"agent"},
    "GET api/v1/events": AUDITOR_TOKENS,
    "POST api/v1/sessions": TOKENS - AUDITOR_TOKENS,
    "PUT api/v1/sessions/<uuid:session_id>/inputs": {"agent"},
    "DELETE api/v1/sessions/<uuid:session_id>": {"agent"},
    "GET api/v1/sessions/<uuid:session_id>/files/<slug:sha256>": {"agent"},
    "POST api/v1/sessions/<uuid:session_id>/requests": {"agent"},
    "GET api/v1/requests/<uuid:request_id>": {"agent"},
    "POST api/v1/requests/<uuid:request_id>/run": {"agent"},
    "POST api/v1/requests/<uuid:request_id>/withdraw": {"agent"},
    "GET api/v1/requests/<uuid:request_id>/files": {"agent"},
}
BODIES = {
    "sessions": {"key": "k" * 8, "title": "Mine"},
    "requests": {"key": "k" * 8, "blocks": [{"language": "sh", "code": "true"}]},
    "run": {"key": "k" * 8, "digest": ""},
}


def routes(patterns, prefix=""):
    for entry in patterns:
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern).replace("uuidstr:", "uuid:")


def callers(cast):
    secrets = {
        "monitor": METRICS_TOKEN,
        "agent": cast.secret,
        "another agent": tokens.create("second", cast.team, System.OPERATOR),
        "outside agent": tokens.create("analysts", cast.other_team, System.OPERATOR),
        "auditor token": tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR),
        "outside auditor token": tokens.create(
            "siem", cast.other_team, System.OPERATOR, Token.Role.AUDITOR
        ),
    }
    clients = {
        name: Client(headers={"Authorization": f"Bearer {s}"}) for name, s in secrets.items()
    }
    for name in USERS:
        clients[name] = Client()
        clients[name].force_login(getattr(cast, name))
    return clients | {"nobody": Client()}


def got_in(response):
    sent_away = response.get("Location", "").startswith("/sign-in/")
    return not sent_away and response.status_code not in (401, 403, 404)


def test_every_route_has_a_rule():
    assert set(routes(get_resolver().url_patterns)) == {rule.partition(" ")[2] for rule in RULES}


@pytest.mark.parametrize("rule", RULES)
def test_a_route_admits_only_who_it_should(cast, rule, settings):
    settings.MAYRUN_METRICS_TOKEN = METRICS_TOKEN
    sessions.set_inputs(cast.session, cast.files({"in.csv": b"1"}))
    request = cast.submit()
    rehearsal = cast.rehearsed(request)
    request = cast.finish(request, files={"out.csv": b"2"})
    values = {
        "rehearsal_id": rehearsal.id,
        "request_id": request.id,
        "session_id": cast.session.id,
        "sha256": request.execution.output_sha256,
        "name": "default",
    }
    method, _, route = rule.partition(" ")
    path = "/" + re.sub(r"<\w+:(\w+)>", lambda name: str(values.get(name[1], 0)), route)
    body = BODIES.get(path.rpartition("/")[2], {})

    admitted = {
        name
        for name, client in callers(cast).items()
        if got_in(getattr(client, method.lower())(path, body, content_type="application/json"))
    }

    assert admitted == RULES[rule]


@pytest.mark.parametrize("path", ["/", "/history/", "/audit/", "/audit/events/", "/admin/other/"])
def test_no_list_shows_another_teams_work(cast, client, path):
    request = cast.submit(session=cast.open_session("Payroll"))
    client.force_login(cast.outsider)

    page = client.get(path)

    assert page.status_code == 200
    for secret in ("Payroll", str(request.id), "analysts", "rita"):
        assert secret not in page.text


def test_knowing_a_files_hash_grants_nothing(cast):
    sha256 = cast.finished(files={"out.csv": b"2"}).execution.output_sha256
    agent = Client(headers={"Authorization": f"Bearer {cast.secret}"})

    assert agent.get(f"/api/v1/sessions/{cast.open_session().id}/files/{sha256}").status_code == 404


def test_a_decision_needs_the_pages_csrf_token(cast):
    request = cast.submit()
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(cast.rita)

    answer = browser.post(f"/requests/{request.id}/approve", {"digest": request.verdict.digest})

    assert (answer.status_code, fresh(request).status) == (403, "pending")


def test_an_auditor_token_follows_only_its_own_teams_events(cast):
    cast.submit()
    secret = tokens.create("siem", cast.other_team, System.OPERATOR, Token.Role.AUDITOR)
    follower, seen, after = Client(headers={"Authorization": f"Bearer {secret}"}), [], 0

    while (page := follower.get(f"/api/v1/events?limit=2&after={after}").json())["events"]:
        seen, after = [*seen, *page["events"]], page["after"]

    assert {line["event"]["team"] for line in seen} == {cast.other_team.id, None}
    assert seen[-1]["content"]["name"] == "siem"
