import re

import pytest
from django.test.utils import override_script_prefix

from approvals.actions import profiles, retention
from approvals.models import Event, Retention, Token, User
from approvals.queries.access import System
from console.pages import admin_forms


@pytest.fixture
def send(cast, client):
    client.force_login(cast.ada)
    return lambda action, **fields: client.post(
        "/admin/default/", {"action": action, **fields}, follow=True
    )


@pytest.mark.parametrize("named", ["", "rita"])
def test_a_new_token_is_shown_once_and_is_its_makers(send, client, named):
    page = send("create_token", name="Nightly", role="agent", owner=named)

    secret = re.search(r"MAYRUN_TOKEN=([-\w]+)", page.text)[1]
    assert Token.holding(secret).owner.name == "ada"
    assert secret not in client.get("/admin/default/").text


def test_a_new_token_comes_with_the_public_path(cast, client):
    client.force_login(cast.ada)
    form = {"action": "create_token", "name": "nightly", "role": "agent"}

    with override_script_prefix("/tools/mayrun"):
        page = client.post("/admin/default/", form)

    assert "MAYRUN_URL=http://testserver/tools/mayrun\n" in page.text


def test_a_refused_form_keeps_what_was_typed(send):
    page = send("add_user", name="newcomer", password="short", role="auditor")

    assert page.status_code == 400
    assert 'value="newcomer"' in page.text
    assert not User.objects.filter(name="newcomer").exists()


@pytest.mark.parametrize(
    ("action", "fields", "message"),
    [
        ("set_role", {"name": "rita", "role": "boss"}, "Choose a role from the list."),
        ("disable_user", {"name": "outsider"}, "That user is not in this team."),
        ("disable_user", {"name": "\0"}, "That user is not in this team."),
        ("create_token", {"name": "a", "role": "agent", "days": "soon"}, "days as a whole number"),
        ("limit_token", {"name": "analysts", "stored_mib": "1.5"}, "MiB as a whole number"),
        ("errors", {}, "The page is out of date."),
    ],
)
def test_a_refusal_says_what_to_mend(send, action, fields, message):
    page = send(action, **fields)

    assert (page.status_code, message in page.text) == (400, True)


def test_a_first_password_is_taken_as_typed(send):
    send("add_user", name="olga", role="reviewer", password=" correct horse ")

    assert User.objects.get(name="olga").check_password(" correct horse ")


def test_only_an_empty_period_keeps_everything(cast, client):
    retention.set_period(cast.team, 200, cast.ada)
    client.force_login(cast.ada)

    for fields in ({}, {"days": "0"}, {"days": "soon"}):
        assert client.post("/audit/retention/default", fields).status_code == 400
    assert Retention.of(cast.team).days == 200
    client.post("/audit/retention/default", {"days": ""})
    assert Retention.of(cast.team).days is None


@pytest.mark.parametrize(
    "action", sorted({"", *admin_forms._ACTIONS} - {"pause", "pause_all", "resume", "require_totp"})
)
def test_an_empty_form_gets_a_message_and_changes_nothing(send, action):
    before = Event.objects.count()

    page = send(action)

    assert page.status_code < 500
    assert 'role="alert">' in page.text
    assert Event.objects.count() == before


def test_each_change_is_on_the_record_in_words(send, client, cast):
    cast.publish_image("sha256:first", holds=False)
    send("set_role", name="rita", role="admin")
    send("disable_user", name="raj")
    send("enable_user", name="raj")
    send("remove_user", name="otto")
    send("add_user", name="olga", role="reviewer", password="correct horse")
    send("revoke_token", name="analysts")
    send("save_reason", text="Too slow.")
    send("remove_reason", id=cast.team.saved_reasons.last().id)
    profiles.set_waiver(cast.team, "default", "memory", "A laptop.", System.OPERATOR, waived=True)
    send("require_wall", name="default", wall="memory")
    send("disallow_profile", name="default")
    send("pause_all")
    send("resume")
    send("create_team", name="research")

    page = client.get("/audit/events/").text

    assert "The operator waived the wall memory of the profile default" in page
    for sentence in (
        "set the role of olga to reviewer",
        "set the role of rita to admin",
        "disabled raj",
        "enabled raj",
        "set the role of otto to none",
        "revoked the token analysts",
        "saved a reason",
        "removed a saved reason",
        "again required the wall memory",
        "disallowed the profile default",
        "paused the team",
        "resumed the team",
        "created the team research",
    ):
        assert f"ada {sentence}" in page
