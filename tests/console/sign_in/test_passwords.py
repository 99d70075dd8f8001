from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client

from approvals.actions import disclosures, people
from approvals.models import Content, Event, FailureTally
from approvals.queries.access import System
from approvals.search.events import EventSearch
from tests.rig.cast import PASSWORD
from tests.rig.sign_in import is_in, sign_in, told


@pytest.mark.parametrize(("name", "home"), [(" Rita ", "/"), ("otto", "/audit/"), ("ada", "/")])
def test_each_role_lands_where_its_work_is(cast, client, name, home):
    assert sign_in(client, name)["Location"] == home


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/history/", "/history/"), ("//evil.example/", "/"), ("https://evil.example/", "/")],
)
def test_signing_in_leads_only_to_this_console(cast, client, wanted, reached):
    assert sign_in(client, "rita", query=f"?next={wanted}")["Location"] == reached


def test_a_disabled_user_is_signed_out_and_kept_out(cast, client):
    sign_in(client, "rita")

    people.set_active(cast.rita, False, System.OPERATOR)

    assert client.get("/").status_code == 302
    assert "do not match" in sign_in(client, "rita").text


def test_failures_are_recorded_without_what_was_typed(cast, client):
    sign_in(client, "my-password-in-the-wrong-box")

    assert Event.objects.last().kind == "user.sign_in_failed"
    assert "wrong-box" not in str(list(Content.objects.values_list("value")))


def test_changing_a_password_needs_the_current_one(cast, client):
    client.force_login(cast.rita)

    client.post("/account/", {"current": "guess", "new": "first new one"})
    client.post("/account/", {"current": PASSWORD, "new": "second new one"})

    cast.rita.refresh_from_db()
    assert cast.rita.check_password("second new one")
    assert client.get("/").status_code == 200


def test_enabling_a_user_again_does_not_revive_their_cookies(cast, client):
    sign_in(client, "rita")

    people.set_active(cast.rita, False, cast.ada)
    people.set_active(cast.rita, True, cast.ada)

    assert not is_in(client)


@pytest.mark.parametrize(
    "typed", ["", "a\0b", "<script>", "x" * 100_000, "名前"], ids=lambda typed: ascii(typed[:8])
)
def test_odd_input_is_only_a_wrong_password(cast, client, typed):
    page = sign_in(client, typed, typed).text

    assert "do not match" in page
    assert "<script>" not in page


def test_a_flood_of_failures_makes_few_events_and_loses_no_count(cast, client):
    for number in range(20):
        sign_in(client, "rita", "guess", address=f"192.0.2.{number}")
        sign_in(client, f"stranger-{number}", "guess", address=f"192.0.2.{number}")
    assert told("user.sign_in_failed") == [
        "Signing in as rita failed once",
        "Signing in as an unknown user failed once",
    ]

    sign_in(client, "rita")
    FailureTally.objects.update(due_at=F("due_at") - timedelta(hours=1))
    sign_in(client, "raj")

    assert told("user.sign_in_failed", "user.signed_in")[2:] == [
        "Signing in as rita failed 19 times",
        "rita signed in with a password",
        "Signing in as an unknown user failed 19 times",
        "raj signed in with a password",
    ]


def test_failures_are_seen_only_by_the_users_teams_and_the_operator(cast, client):
    people.set_role(cast.raj, cast.team, None, cast.ada)
    for name in ("rita", "raj", "stranger"):
        sign_in(client, name, "guess")

    def seen_by(auditor):
        client.force_login(auditor)
        shown = client.get("/audit/events/").text.count("failed once")
        team_ids = [each.team_id for each in auditor.memberships.all()]
        return shown, exported(team_ids, auditor)

    def exported(team_ids, by):
        lines = disclosures.export_events(
            EventSearch(team_ids=team_ids), disclosures.Format.JSONL, by
        )
        return b"".join(lines).count(b"user.sign_in_failed")

    assert seen_by(cast.otto) == (1, 1)
    assert seen_by(cast.outsider) == (0, 0)
    assert exported(None, System.OPERATOR) == 3


def test_signing_in_needs_the_pages_csrf_token(cast):
    assert sign_in(Client(enforce_csrf_checks=True), "rita").status_code == 403
