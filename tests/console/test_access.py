"""Every route and socket, tried by every kind of caller. A new one fails until it has a rule."""

import re
import socket

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.test import Client
from django.urls import get_resolver

from approvals.actions import (
    checkpoints,
    datasets,
    identities,
    people,
    standing,
    stored_packs,
    teams,
    tokens,
    totp,
    uploads,
)
from approvals.files import sources
from approvals.models import Checkpoint, Event, Role, Token
from approvals.queries.access import System
from approvals.search.lookup import Search
from console.process import asgi
from console.settings.oidc import Oidc
from tests.rig.agent import Agent
from tests.rig.cast import PASSWORD, fresh
from tests.rig.sign_in import sign_in

REVIEWERS = {"rita", "ada", "single sign-on"}
MEMBERS = {*REVIEWERS, "otto"}
USERS = {*MEMBERS, "outsider"}
# Admins of the team, but for this.
SHUT_OUT = {"disabled", "lacks a required code", "gave only the password"}
AUDITORS = {"otto", "ada", "outsider"}
REVEALERS = {"otto", "ada"}
AUDITOR_TOKENS = {"auditor token", "outside auditor token"}
TOKENS = {"agent", "another agent", "outside agent", *AUDITOR_TOKENS}
EVERYONE = {*USERS, *SHUT_OUT, *TOKENS, "monitor", "nobody"}
METRICS_TOKEN = "a token for the monitor alone"

RULES = {
    "GET ": USERS,
    "GET history/": USERS,
    "GET requests/<uuid:request_id>/": MEMBERS,
    "POST requests/<uuid:request_id>/approve": REVIEWERS,
    "POST requests/<uuid:request_id>/reject": REVIEWERS,
    "POST requests/<uuid:request_id>/release": REVIEWERS,
    "POST requests/<uuid:request_id>/discard": REVIEWERS,
    "POST requests/<uuid:request_id>/undo": REVIEWERS,
    "GET requests/<uuid:request_id>/effects/": MEMBERS,
    "GET requests/<uuid:request_id>/effects/<int:index>": MEMBERS,
    "POST requests/<uuid:request_id>/stop": REVIEWERS,
    "GET spot-checks/": USERS,
    "GET now/": USERS,
    "POST now/requests/<uuid:request_id>/stop": REVIEWERS,
    "POST now/sessions/<uuid:session_id>/end": REVIEWERS,
    "GET standing/": USERS,
    "POST standing/<int:standing_id>/revoke": REVIEWERS,
    "POST requests/<uuid:request_id>/standing": REVIEWERS,
    "GET requests/<uuid:request_id>/group": MEMBERS,
    "POST requests/<uuid:request_id>/approve-all": REVIEWERS,
    "POST requests/<uuid:request_id>/reject-all": REVIEWERS,
    "GET requests/<uuid:request_id>/origins": MEMBERS,
    "POST requests/<uuid:request_id>/ask": REVIEWERS,
    "POST requests/<uuid:request_id>/comment": REVIEWERS,
    "POST requests/<uuid:request_id>/hand-over": REVIEWERS,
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
    "GET requests/<uuid:request_id>/datasets/<int:index>": MEMBERS,
    "GET requests/<uuid:request_id>/changes/<int:index>": MEMBERS,
    "GET requests/<uuid:request_id>/reveal": MEMBERS,
    "POST requests/<uuid:request_id>/reveal": REVEALERS,
    "POST requests/<uuid:request_id>/output": REVEALERS,
    "POST requests/<uuid:request_id>/workspace/<int:index>": REVEALERS,
    "POST requests/<uuid:request_id>/datasets/<int:index>": REVEALERS,
    "POST requests/<uuid:request_id>/changes/<int:index>": REVEALERS,
    "POST requests/<uuid:request_id>/rehearsals/<uuid:rehearsal_id>/output": REVEALERS,
    "POST requests/<uuid:request_id>/rehearsals/<uuid:rehearsal_id>/changes/<int:index>": REVEALERS,
    "POST requests/<uuid:request_id>/receipt": REVEALERS,
    "POST sessions/<uuid:session_id>/receipt": REVEALERS,
    "GET sessions/<uuid:session_id>/": MEMBERS,
    "GET sessions/<uuid:session_id>/notebook": MEMBERS,
    "POST sessions/<uuid:session_id>/end": REVIEWERS,
    "POST sessions/<uuid:session_id>/go-on": REVIEWERS,
    "POST mcp": TOKENS - AUDITOR_TOKENS,
    "GET audit/": {"otto", "ada", "outsider"},
    "GET audit/events/": {"otto", "ada", "outsider"},
    "GET audit/file/": AUDITORS,
    "GET audit/export": AUDITORS,
    "GET audit/events/export": AUDITORS,
    "GET audit/oversight/": AUDITORS,
    "GET audit/oversight/export": AUDITORS,
    "GET audit/policies/": AUDITORS,
    "GET audit/policies/<str:name>/<int:number>/": {"otto", "ada"},
    "GET audit/people/": AUDITORS,
    "GET audit/people/export": AUDITORS,
    "GET api/v1/oversight": AUDITOR_TOKENS,
    "GET audit/integrity/": AUDITORS,
    "POST audit/integrity/checkpoint": AUDITORS,
    "GET audit/integrity/keys/<int:number>": AUDITORS,
    "POST audit/integrity/verify": AUDITORS,
    "POST audit/integrity/cancel": AUDITORS,
    "GET audit/packs/": AUDITORS,
    "POST audit/packs/new": AUDITORS,
    "GET audit/packs/<uuid:task_id>/": {"otto"},
    "GET audit/packs/<uuid:task_id>/file": {"otto"},
    "POST audit/packs/<uuid:task_id>/again": {"otto"},
    "POST audit/packs/<uuid:task_id>/discard": {"otto"},
    "GET audit/tasks/<uuid:task_id>": {"otto"},
    "GET api/v1/packs": AUDITOR_TOKENS,
    "POST api/v1/packs": AUDITOR_TOKENS,
    "GET api/v1/packs/<uuid:task_id>": {"auditor token"},
    "DELETE api/v1/packs/<uuid:task_id>": {"auditor token"},
    "GET api/v1/packs/<uuid:task_id>/file": {"auditor token"},
    "GET audit/integrity/stamps/<int:checkpoint_id>": AUDITORS,
    "GET audit/integrity/stamps/<int:checkpoint_id>/checkpoint": AUDITORS,
    "GET audit/retention/": AUDITORS,
    "POST audit/retention/<str:name>": {"ada"},
    "GET requests/<uuid:request_id>/record": MEMBERS,
    "GET requests/<uuid:request_id>/receipt": MEMBERS,
    "GET sessions/<uuid:session_id>/receipt": MEMBERS,
    "GET requests/<uuid:request_id>/erase": {"ada"},
    "POST requests/<uuid:request_id>/erase": {"ada"},
    "GET sessions/<uuid:session_id>/erase": {"ada"},
    "POST sessions/<uuid:session_id>/erase": {"ada"},
    "GET api/v1/search": AUDITOR_TOKENS,
    "GET api/v1/export": AUDITOR_TOKENS,
    "GET api/v1/checkpoint": AUDITOR_TOKENS,
    "GET api/v1/requests/<uuid:request_id>/receipt": {"auditor token"},
    "GET api/v1/sessions/<uuid:session_id>/receipt": {"auditor token"},
    "GET admin/": {"ada", "outsider"},
    "GET admin/<str:name>/": {"ada"},
    "POST admin/<str:name>/": {"ada"},
    "GET account/": USERS,
    "POST account/": USERS,
    "GET account/two-step/": USERS - {"single sign-on"},
    "POST account/two-step/": USERS - {"single sign-on"},
    "GET sign-in/": EVERYONE,
    "POST sign-in/": EVERYONE,
    "GET sign-in/second-step/": {"gave only the password"},
    "POST sign-in/second-step/": {"gave only the password"},
    "GET sign-in/oidc/": EVERYONE,
    "GET sign-in/oidc/callback/": EVERYONE,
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
    "PATCH api/v1/sessions/<uuid:session_id>/inputs": {"agent"},
    "GET api/v1/sessions/<uuid:session_id>/workspace": {"agent"},
    "GET api/v1/sessions/<uuid:session_id>/workspace/files": {"agent"},
    "POST api/v1/sessions/<uuid:session_id>/contents": {"agent"},
    "POST api/v1/sessions/<uuid:session_id>/undo": {"agent"},
    "DELETE api/v1/sessions/<uuid:session_id>": {"agent"},
    "GET api/v1/sessions/<uuid:session_id>/files/<slug:sha256>": {"agent"},
    "POST api/v1/sessions/<uuid:session_id>/requests": {"agent"},
    "GET api/v1/requests/<uuid:request_id>": {"agent"},
    "POST api/v1/requests/<uuid:request_id>/run": {"agent"},
    "POST api/v1/requests/<uuid:request_id>/reply": {"agent"},
    "POST api/v1/requests/<uuid:request_id>/withdraw": {"agent"},
    "GET api/v1/requests/<uuid:request_id>/files": {"agent"},
    "GET api/v1/sessions": TOKENS - AUDITOR_TOKENS,
    "GET api/v1/sessions/<uuid:session_id>": {"agent"},
    "GET api/v1/sessions/<uuid:session_id>/workspace/history": {"agent"},
    "POST api/v1/sessions/<uuid:session_id>/requests/find": {"agent"},
    "POST api/v1/requests/<uuid:request_id>/collect": {"agent"},
}
SOCKET_RULES = {
    "live/queue": USERS,
    "live/now": USERS,
    "live/requests/<uuid:request_id>": MEMBERS,
    "api/v1/requests/<uuid:request_id>/watch": {"agent"},
    # Any other path.
    "": set(),
}
BODIES = {
    "sessions": {"key": "k" * 8, "title": "Mine"},
    "requests": {"key": "k" * 8, "blocks": [{"language": "sh", "code": "true"}]},
    "find": {"key": "f" * 8, "blocks": [{"language": "sh", "code": "true"}]},
    "reply": {"text": "Because."},
    "undo": {"key": "k" * 8},
    "run": {"key": "k" * 8, "digest": ""},
}


def routes(patterns, prefix=""):
    for entry in patterns:
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern).replace("uuidstr:", "uuid:")


@pytest.fixture
def callers(cast, settings):
    settings.MAYRUN_METRICS_TOKEN = METRICS_TOKEN
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        issuer = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        roles = '{"staff": {"default": "reviewer"}}'
        settings.MAYRUN_OIDC = Oidc(issuer=issuer, client_id="a", client_secret="b", roles=roles)
        yield agents(cast) | browsers(cast, issuer)


def agents(cast):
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
    return {name: Client(headers={"Authorization": f"Bearer {s}"}) for name, s in secrets.items()}


def browsers(cast, issuer):
    users = {name: getattr(cast, name) for name in ("rita", "otto", "ada", "outsider")}
    sam = identities.Identity(issuer, "s-1", "sam")
    users["single sign-on"] = identities.sign_in(sam, {"default": Role.REVIEWER})
    for caller, name in {"disabled": "dan", "lacks a required code": "lee"}.items():
        users[caller] = people.add_user(name, PASSWORD, cast.team, Role.ADMIN, System.OPERATOR)
    clients = {name: Client() for name in (*USERS, *SHUT_OUT, "nobody")}
    for name, user in users.items():
        clients[name].force_login(user)
    people.set_active(users["disabled"], False, System.OPERATOR)
    lee = users["lacks a required code"]
    totp.set_required(teams.create("strict", lee), True, lee)
    sign_in(clients["gave only the password"], "lee")
    return clients


def got_in(response):
    sent_away = response.get("Location", "").startswith("/sign-in/")
    return not sent_away and response.status_code not in (401, 403, 404)


def test_every_route_has_a_rule():
    assert set(routes(get_resolver().url_patterns)) == {rule.partition(" ")[2] for rule in RULES}


def test_every_socket_has_a_rule():
    assert set(routes(asgi.sockets)) == set(SOCKET_RULES)


@pytest.fixture
def path_of(cast, tmp_path):
    uploads.set_inputs(cast.session, cast.files({"in.csv": b"1"}))
    request = cast.submit()
    rehearsal = cast.rehearsed(request)
    given = standing.grant(request, cast.raj, request.verdict.digest, days=1)
    request = cast.release(cast.finish(request, files={"in.csv": b"2"}))
    Agent(cast).submit(**BODIES["find"])
    values = {
        "checkpoint_id": Checkpoint.objects.create(size=1, stamp=b"A stamp").id,
        "rehearsal_id": rehearsal.id,
        "request_id": request.id,
        "session_id": cast.session.id,
        "sha256": request.execution.written[0].sha256,
        "standing_id": given.id,
        "name": "default",
        "number": 1,
    }

    def running_a_dataset():
        (script := tmp_path / "go.sh").write_text("ls\n")
        datasets.add("tools", sources.listed(script), [cast.team])
        return cast.submit("!sh datasets/tools/go.sh", cast.open_session(datasets=["tools"]))

    def a_pack(route):
        owner = cast.team.tokens.get(name="siem") if route.startswith("api/") else cast.otto
        return stored_packs.ask(Search(team_ids=[cast.team.id]), owner)

    def a_key():
        checkpoints.sign()
        return Event.objects.get(kind="key.adopted")

    def path_of(route):
        known = values | ({"request_id": running_a_dataset().id} if "/datasets/" in route else {})
        known |= {"task_id": a_pack(route).id} if "task_id" in route else {}
        known |= {"number": a_key().number} if "/keys/" in route else {}
        return "/" + re.sub(r"<\w+:(\w+)>", lambda n: str(known.get(n[1], 0)), route)

    return path_of


def admitted_by(rule, callers, path_of):
    method, _, route = rule.partition(" ")
    path = path_of(route)
    body = BODIES.get(path.rpartition("/")[2], {})
    return {
        name
        for name, client in callers.items()
        if got_in(getattr(client, method.lower())(path, body, content_type="application/json"))
    }


def test_each_route_that_reads_admits_only_who_it_should(callers, path_of):
    reads = {rule: who for rule, who in RULES.items() if rule.startswith("GET")}

    assert {rule: admitted_by(rule, callers, path_of) for rule in reads} == reads


@pytest.mark.parametrize("rule", [rule for rule in RULES if not rule.startswith("GET")])
def test_a_route_that_changes_something_admits_only_who_it_should(callers, path_of, rule):
    assert admitted_by(rule, callers, path_of) == RULES[rule]


def test_a_method_with_no_rule_lets_no_stranger_further_in(callers, path_of):
    for route in set(routes(get_resolver().url_patterns)):
        stated = {m: RULES.get(f"{m} {route}") for m in ("GET", "POST", "PUT", "DELETE")}
        for name in {"outsider", "nobody"}.difference(*filter(None, stated.values())):
            for method in (each for each, rule in stated.items() if rule is None):
                answer = callers[name].generic(method, path_of(route))
                assert answer.status_code == 405 or not got_in(answer), (method, route, name)


@async_to_sync
async def opens_socket(client, path):
    headers = {
        "host": "localhost",
        "origin": "http://localhost",
        "cookie": "; ".join(f"{name}={kept.value}" for name, kept in client.cookies.items()),
        "authorization": client.defaults.get("HTTP_AUTHORIZATION", ""),
    }
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": "websocket", "path": path, "query_string": b"", "headers": encoded}
    connection = ApplicationCommunicator(asgi.application, scope)
    await connection.send_input({"type": "websocket.connect"})
    answer = await connection.receive_output(30)
    await connection.send_input({"type": "websocket.disconnect", "code": 1000})
    await connection.wait(30)
    return answer["type"] == "websocket.accept"


@pytest.mark.parametrize("route", SOCKET_RULES)
def test_a_socket_admits_only_who_it_should(callers, path_of, route, monkeypatch):
    # The connection holds this test's transaction.
    monkeypatch.setattr("channels.db.close_old_connections", lambda: None)

    admitted = {name for name, client in callers.items() if opens_socket(client, path_of(route))}

    assert admitted == SOCKET_RULES[route]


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
