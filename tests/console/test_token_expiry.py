from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import deadlines, tokens
from approvals.errors import BadToken
from approvals.models import Event, Token
from tests.rig.agent import Agent
from tests.rig.cast import fresh


def change(token, **fields):
    Token.objects.filter(id=token.id).update(**fields)


def test_a_token_stops_at_its_time_and_its_sessions_end_on_the_record(cast, client):
    request = cast.submit()
    change(cast.token, expires_at=timezone.now())

    at_once = Agent(cast).open()
    deadlines.enforce()
    deadlines.enforce()

    for answer in (at_once, Agent(cast).open()):
        assert (answer.status_code, answer.json()["error"]) == (401, "token_expired")
        assert "The token expired on" in answer.json()["message"]
    assert fresh(request).status == "withdrawn"
    assert fresh(cast.session).end_reason == "Its token expired."
    kinds = list(Event.objects.values_list("kind", flat=True))
    assert kinds[-3:] == ["token.expired", "session.ended", "request.closed"]
    client.force_login(cast.ada)
    assert ">Expired<" in client.get("/admin/default/").text
    assert "The token analysts expired" in client.get("/audit/events/").text


def test_an_expired_tokens_name_is_free_even_with_no_server_running(cast):
    change(cast.token, expires_at=timezone.now())

    assert Token.holding(tokens.create("analysts", cast.team, cast.ada))
    assert fresh(cast.session).ended_at


def test_a_token_that_was_revoked_first_never_counts_as_expired(cast):
    tokens.revoke("analysts", cast.team, cast.ada)
    change(cast.token, expires_at=timezone.now())

    assert Agent(cast).open().json()["error"] == "bad_token"


def test_a_call_that_was_let_in_just_before_a_revocation_opens_no_session(cast):
    tokens.revoke("analysts", cast.team, cast.ada)

    with pytest.raises(BadToken):
        cast.open_session()


def test_use_is_noted_once_a_minute(cast):
    Agent(cast).open()
    first = fresh(cast.token).last_used_at
    Agent(cast).open()
    assert fresh(cast.token).last_used_at == first

    change(cast.token, last_used_at=first - timedelta(minutes=1))
    Agent(cast).open()
    assert fresh(cast.token).last_used_at > first
