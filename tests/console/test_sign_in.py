import pytest

from approvals.access import System
from approvals.actions import people
from approvals.models import Content, Event
from tests.rig.cast import PASSWORD


def sign_in(client, name, password=PASSWORD, query=""):
    return client.post(f"/sign-in/{query}", {"username": name, "password": password})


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


def test_guessing_is_cut_off(cast, client):
    for _ in range(10):
        assert sign_in(client, "rita", "guess").status_code == 200

    assert sign_in(client, "rita").status_code == 429
    assert sign_in(client, "raj").status_code == 302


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
