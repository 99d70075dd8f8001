import logging

import pytest
from click.testing import CliRunner
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.test import Client

from approvals.actions import people, totp
from approvals.errors import Forbidden
from approvals.models import Authenticator, Content, Role
from approvals.queries.access import System
from console.commands.user import user as user_command
from console.sign_in import local
from tests.rig.cast import PASSWORD, fresh
from tests.rig.sign_in import SECOND_STEP, App, is_in, recovery_codes_on, set_up_totp, sign_in, told

TWO_STEP = "/account/two-step/"


@pytest.fixture
def app(cast, client):
    return set_up_totp(client, cast.rita)


def gets_in_with(code):
    sign_in(client := Client(), "rita")
    client.post(SECOND_STEP, {"code": code})
    return is_in(client)


def test_the_password_alone_is_not_enough(app):
    client = Client()

    assert sign_in(client, "rita", query="?next=/history/")["Location"] == SECOND_STEP
    assert not is_in(client)
    assert told("user.signed_in") == []
    assert client.post(SECOND_STEP, {"code": app.code(1)})["Location"] == "/history/"
    assert told("user.totp_set_up", "user.signed_in") == [
        "rita set up two-step sign-in",
        "rita signed in with a password and a code",
    ]


def test_a_code_alone_is_not_enough(app):
    assert Client().post(SECOND_STEP, {"code": app.code(1)})["Location"] == "/sign-in/"


def test_a_code_works_once_and_only_in_its_time(app):
    code = app.code(1)

    assert not gets_in_with(app.first_code)
    assert not gets_in_with(app.code(4))
    assert gets_in_with(f" {code[:3]} {code[3:]} ")
    assert not gets_in_with(code)


def test_a_code_that_an_earlier_release_marked_as_used_stays_used(cast, app):
    code = app.code(1)
    cache.set(f"allauth.mfa.totp.used?user={cast.rita.id}&code={code}", "y")

    assert not gets_in_with(code)


def test_a_wrong_code_is_on_the_record(app):
    assert not any(gets_in_with(code) for code in ("", "١٢٣٤٥٦", "\0"))
    assert told("user.code_refused") == ["The right password for rita came with a wrong code once"]


def test_a_recovery_code_works_once(app):
    assert [gets_in_with(app.recovery_codes[n]) for n in (0, 0, 1)] == [True, False, True]
    assert told("user.signed_in")[0] == "rita signed in with a password and a recovery code"


def test_new_recovery_codes_void_the_old(client, app):
    page = client.post(TWO_STEP, {"action": "renew", "current": PASSWORD, "code": app.code(1)})

    assert not gets_in_with(app.recovery_codes[0])
    assert gets_in_with(recovery_codes_on(page.text)[0])
    assert told("user.recovery_codes_renewed") == ["rita took new recovery codes"]


def test_setting_up_needs_the_password_and_a_code_and_signs_other_browsers_out(cast, client):
    sign_in(other := Client(), "rita")
    client.force_login(cast.rita)
    app = App(client.get(TWO_STEP).text)

    for wrong in ({"current": "guess", "code": app.code()}, {"current": PASSWORD, "code": "1"}):
        assert App(client.post(TWO_STEP, wrong).text).key == app.key
    assert is_in(other)
    client.post(TWO_STEP, {"current": PASSWORD, "code": app.code()})

    assert (is_in(client), is_in(other)) == (True, False)


def test_removing_it_needs_the_password_and_a_code(cast, client, app):
    client.post(TWO_STEP, {"action": "remove", "current": "guess", "code": app.code(1)})
    client.post(TWO_STEP, {"action": "remove", "current": PASSWORD, "code": "1"})
    assert cast.rita.has_totp

    client.post(TWO_STEP, {"action": "remove", "current": PASSWORD, "code": app.code(1)})

    assert is_in(client)
    assert sign_in(Client(), "rita")["Location"] == "/"


def test_once_required_it_is_set_up_before_anything_else(cast, client):
    sign_in(client, "rita")
    sign_in(admin := Client(), "ada")

    admin.post("/admin/default/", {"action": "require_totp"})

    assert not is_in(client)
    assert sign_in(Client(), "outsider")["Location"] == "/"
    app = App(client.get(sign_in(client, "rita")["Location"]).text)
    assert not is_in(client)
    assert len(recovery_codes_on(client.post(SECOND_STEP, {"code": app.code()}).text)) == 10
    assert is_in(client)
    assert told("team.totp_required") == ["ada required two-step sign-in"]


def test_a_second_browser_cannot_replace_the_app_that_the_first_set_up(cast):
    totp.set_required(cast.team, True, cast.ada)
    first, second = Client(), Client()
    apps = [App(each.get(sign_in(each, "rita")["Location"]).text) for each in (first, second)]

    for client, app in zip((first, second), apps, strict=True):
        client.post(SECOND_STEP, {"code": app.code()})

    assert (is_in(first), is_in(second)) == (True, False)


@pytest.mark.parametrize("change", ["disabled", "new password", "too slow"])
def test_a_half_made_sign_in_lapses(cast, app, change, monkeypatch):
    if change == "too slow":
        monkeypatch.setattr(local, "SECOND_STEP_SECONDS", 0)
    sign_in(client := Client(), "rita")
    if change == "disabled":
        people.set_active(cast.rita, False, cast.ada)
    elif change == "new password":
        people.set_password(cast.rita, "another one", System.OPERATOR)

    assert "lapsed" in client.post(SECOND_STEP, {"code": app.code(1)}, follow=True).text


@pytest.mark.parametrize("by", ["ada", "The operator"])
def test_a_reset_signs_out_and_is_on_the_record(cast, client, app, by):
    if by == "ada":
        sign_in(admin := Client(), "ada")
        admin.post("/admin/default/", {"action": "reset_totp", "name": "rita"})
    else:
        assert CliRunner().invoke(user_command, ["reset-totp", "rita"]).exit_code == 0

    assert not is_in(client)
    assert sign_in(client, "rita")["Location"] == "/"
    assert told("user.totp_removed") == [f"{by} removed the two-step sign-in of rita"]


def test_only_an_admin_of_all_a_users_teams_resets_and_never_their_own(cast, app):
    set_up_totp(Client(), cast.ada)
    people.set_role(cast.rita, cast.other_team, Role.REVIEWER, System.OPERATOR)

    for user, by in [(cast.rita, cast.ada), (cast.ada, cast.ada), (cast.ada, cast.raj)]:
        with pytest.raises(Forbidden):
            totp.reset(user, by)
    with pytest.raises(Forbidden):
        totp.set_required(cast.team, True, cast.outsider)


def test_the_operator_requires_it_and_lifts_that(cast):
    CliRunner().invoke(user_command, ["require-totp"])
    assert fresh(cast.team).requires_totp

    CliRunner().invoke(user_command, ["require-totp", "--off"])
    assert told("team.totp_optional") == ["The operator made two-step sign-in optional"]


def test_secrets_are_neither_stored_nor_logged_in_clear(cast, client, caplog):
    caplog.set_level(logging.INFO)
    app = set_up_totp(client, cast.rita)
    gets_in_with(app.recovery_codes[0])
    client.force_login(cast.raj)
    offered = App(client.get(TWO_STEP).text)

    sessions = [each.get_decoded() for each in Session.objects.all()]
    content = [bytes(each.value) for each in Content.objects.all()]
    kept = str([*Authenticator.objects.values(), sessions, content, caplog.text]).replace("-", "")

    for secret in (app.key, offered.key, PASSWORD, *app.recovery_codes):
        assert secret.replace("-", "") not in kept


def test_a_changed_secret_key_keeps_the_user_out_and_says_why(app, settings):
    settings.SECRET_KEY = "another"
    sign_in(client := Client(), "rita")

    assert "secret key has changed" in client.post(SECOND_STEP, {"code": app.code(1)}).text
    assert not is_in(client)
