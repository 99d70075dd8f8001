import socket
from datetime import timedelta

import pytest
from django.core.cache.backends.redis import RedisCache
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.actions import (
    deadlines,
    decisions,
    erasure,
    sessions,
    submissions,
    tokens,
    uploads,
    usage,
)
from approvals.errors import Forbidden, Invalid
from approvals.models import Event, Request, Token
from approvals.queries.access import System
from console.api import rate
from sandbox.profiles import MIB
from tests.rig.agent import Agent
from tests.rig.cast import fresh, key
from tests.rig.folders import tar


@pytest.fixture
def agent(cast):
    return Agent(cast)


@pytest.fixture
def clock(monkeypatch):
    """Stands at 15 s past a minute."""
    now = [6015.0]
    monkeypatch.setattr(rate, "time", lambda: now[0])
    return now


def limit(cast, **changes):
    tokens.limit("analysts", cast.team, cast.ada, changes)


def refusal(answer):
    return answer.status_code, answer.json().get("error"), answer.get("Retry-After")


def test_calls_past_the_rate_wait_for_the_next_minute_and_others_do_not(cast, agent, clock):
    limit(cast, calls_a_minute=2)
    other = Agent(cast, tokens.create("second", cast.team, cast.ada))

    assert [agent.open().status_code for _ in range(2)] == [200, 200]
    assert refusal(agent.open()) == (429, "too_fast", "45")
    assert other.open().status_code == 200
    clock[0] += 45
    assert agent.open().status_code == 200


def test_a_throttled_agent_keeps_its_approval_and_can_always_give_up(cast, agent, clock):
    limit(cast, calls_a_minute=1)
    request = Request.objects.get(id=agent.submit(key="the-first").json()["id"])
    path = f"/requests/{request.id}"

    assert refusal(agent.submit()) == (429, "too_fast", "45")
    assert refusal(agent.call("GET", path)) == (429, "too_fast", "10")
    assert agent.submit(key="the-first").json()["id"] == str(request.id)
    decisions.approve(request, cast.rita, request.verdict.digest)
    run = {"key": key(), "digest": agent.call("GET", path).json()["digest"]}
    assert agent.call("POST", f"{path}/run", run).json()["status"] == "queued"
    assert agent.call("GET", path).status_code == 200
    assert agent.call("POST", f"{path}/withdraw").json()["status"] == "withdrawn"
    assert agent.call("DELETE", f"/sessions/{cast.session.id}").status_code == 204
    assert agent.call("GET", path).status_code == 429


def test_calls_pass_while_the_cache_is_down(cast, agent, monkeypatch, caplog):
    limit(cast, calls_a_minute=1)
    monkeypatch.setattr(rate, "_rests_until", 0.0)
    monkeypatch.setattr(rate, "monotonic", lambda: 1.0)

    # It takes connections and never answers, like a Redis that has frozen.
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        url = f"redis://127.0.0.1:{frozen.getsockname()[1]}"
        redis = RedisCache(url, {"OPTIONS": {"socket_timeout": 0.05}})
        monkeypatch.setattr(rate, "_cache", lambda: redis)

        assert [agent.open().status_code for _ in range(3)] == [200] * 3
    assert caplog.text.count("The cache does not answer") == 1


def test_open_requests_are_limited_across_sessions_but_a_repeat_passes(cast, agent):
    limit(cast, open_requests=2)
    pending, held = agent.submit().json(), agent.submit(key="the-second").json()
    elsewhere = cast.open_session()

    assert (pending["status"], held["status"]) == ("pending", "held")
    assert refusal(agent.submit(elsewhere)) == (429, "too_many_open", "5")
    assert agent.submit(key="the-second").json()["id"] == held["id"]
    agent.call("POST", f"/requests/{held['id']}/withdraw")
    assert agent.submit(elsewhere).status_code == 200


def test_the_count_of_open_requests_follows_every_way_out(cast):
    def expire():
        Request.objects.filter(id=cast.submit(session=new()).id).update(deadline=timezone.now())
        deadlines.enforce()

    new = cast.open_session
    for step in (
        lambda: (cast.submit(), cast.submit()),
        lambda: cast.finished(session=new()),
        lambda: cast.finished("print(1)", session=new()),
        lambda: cast.rejected(session=new()),
        lambda: cast.submit("not python at all", session=new()),
        lambda: submissions.withdraw(cast.queued(session=new())),
        lambda: submissions.withdraw(cast.running(session=new())),
        expire,
        lambda: sessions.leave(cast.session),
    ):
        step()
        waiting = Request.objects.filter(status__in=["held", "pending"])
        assert fresh(cast.token).open_requests == waiting.count()


def test_inputs_that_do_not_fit_are_refused_and_store_nothing(cast, agent, settings):
    limit(cast, stored_mib=1)
    first = tar(big=b"a" * (MIB - 5000))
    assert agent.upload(first).status_code == 200

    refused = agent.upload(tar(fits=b"b", over=b"c"), cast.open_session())

    assert refusal(refused) == (429, "storage_full", "86400")
    assert sum(path.is_file() for path in settings.MEDIA_ROOT.rglob("*")) == 1
    assert agent.upload(first).status_code == 200
    assert agent.upload(first, cast.open_session()).status_code == 200
    assert MIB - 5000 < fresh(cast.token).stored_bytes < MIB


def test_erasure_makes_room_once_no_session_holds_the_content(cast, agent):
    limit(cast, stored_mib=1)
    one, other = cast.open_session(), cast.open_session()
    uploads.set_inputs(other, cast.files({"in.bin": b"a" * MIB}))
    limit(cast, stored_mib=2)
    inputs = fresh(cast.token).stored_bytes
    cast.finished(session=one, output=b"12345", files={"out.bin": b"a" * MIB})
    limit(cast, stored_mib=1)
    assert fresh(cast.token).stored_bytes - inputs < 2 * usage.REQUEST_BYTES
    assert agent.submit().json()["error"] == "storage_full"

    for session, left in ((one, inputs), (other, 0)):
        sessions.leave(session)
        erasure.erase(session, None, "To make room.", cast.ada)
        assert fresh(cast.token).stored_bytes == left
    assert agent.submit().status_code == 200


def test_a_submit_totals_nothing_beyond_its_session(cast, agent):
    with CaptureQueriesContext(connection) as queries:
        agent.submit()

    totals = [each["sql"] for each in queries if "COUNT(" in each["sql"] or "SUM(" in each["sql"]]
    assert not [sql for sql in totals if "token_id" in sql]


def test_only_an_admin_sets_limits_and_only_tighter_ones(cast, settings):
    with pytest.raises(Forbidden):
        tokens.limit("analysts", cast.team, cast.rita, {"open_requests": 1})
    for value in (0, 10_001, 10**30):
        with pytest.raises(Invalid, match="from 1 to 10,000"):
            limit(cast, open_requests=value)

    limit(cast, open_requests=50, stored_mib=5)
    limit(cast, stored_mib=None)
    settings.MAYRUN_TOKEN_OPEN_REQUESTS = 20

    assert Event.objects.last().fields["data"]["limits"] == {"open_requests": 50}
    assert tuple(vars(fresh(cast.token).allowance).values()) == (60_000, 20, 102_400)


def test_an_admin_sets_expiry_and_limits_on_the_page(cast):
    browser = Client()
    browser.force_login(cast.ada)

    def send(action, **fields):
        return browser.post("/admin/default/", {"action": action, **fields}, follow=True)

    for days in ("soon", "0", "9" * 30):
        assert send("create_token", name="nightly", role="agent", days=days).status_code == 400
    send("create_token", name="nightly", role="agent", days="30")
    page = send("limit_token", name="nightly", open_requests="7", calls_a_minute="1200").text

    left = Token.objects.get(name="nightly").expires_at - timezone.now()
    assert timedelta(days=29) < left <= timedelta(days=30)
    assert "0 of 7 open" in page
    assert "Up to 1,200 calls a minute" in page
    assert "ada set the limits of the token nightly" in browser.get("/audit/events/").text


def test_an_auditor_token_has_a_rate_too(cast, clock):
    auditor = Agent(cast, tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR))
    tokens.limit("siem", cast.team, System.OPERATOR, {"calls_a_minute": 1})

    assert [auditor.call("GET", "/events").status_code for _ in range(2)] == [200, 429]
