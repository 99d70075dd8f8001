import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.test import Client, RequestFactory

from approvals.actions import totp
from console.sign_in import throttle
from tests.rig.cast import PASSWORD, fresh
from tests.rig.sign_in import SECOND_STEP, is_in, set_up_totp, sign_in


@pytest.fixture
def minutes_pass(monkeypatch):
    def minutes_pass(minutes):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + minutes * 60)

    return minutes_pass


@pytest.fixture
def lose_redis(settings):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cache = {
            "BACKEND": "django.core.cache.backends.redis.RedisCache",
            "LOCATION": f"redis://127.0.0.1:{deaf.getsockname()[1]}",
        }
        yield lambda: setattr(settings, "CACHES", {"default": cache})


def test_one_address_is_cut_off_from_a_name_without_locking_its_owner_out(
    cast, client, minutes_pass
):
    statuses = [sign_in(client, " RITA"[n % 2 :], "guess").status_code for n in range(60)]

    assert statuses == [200] * 10 + [429] * 50
    assert sign_in(client, "rita").status_code == 429
    assert sign_in(client, "raj").status_code == 302
    assert sign_in(client, "rita", address="192.0.2.1").status_code == 302
    minutes_pass(5)
    assert sign_in(client, "rita").status_code == 302


@pytest.mark.parametrize("name", ["rita", "stranger"])
def test_many_addresses_are_cut_off_from_a_name(cast, client, name):
    for number in range(50):
        assert sign_in(client, name, "guess", address=f"192.0.2.{number}").status_code == 200

    assert sign_in(client, name, address="192.0.2.99").status_code == 429


def test_one_ipv6_network_is_cut_off_from_all_names(cast, client):
    for number in range(100):
        assert sign_in(client, f"n{number}", address=f"2001:db8::{number}").status_code == 200

    assert sign_in(client, "rita", address="2001:db8::ffff").status_code == 429
    assert sign_in(client, "rita", address="2001:db8:1::1").status_code == 302


def test_ipv4_addresses_that_come_as_ipv6_are_counted_apart(cast, client):
    for _ in range(10):
        sign_in(client, "rita", "guess", address="::ffff:192.0.2.1")

    assert sign_in(client, "rita", address="192.0.2.1").status_code == 429
    assert sign_in(client, "rita", address="::ffff:192.0.2.2").status_code == 302


def test_each_guess_counts_for_five_minutes_from_its_own_time(cast, client, minutes_pass):
    sign_in(client, "rita", "guess")
    minutes_pass(4)
    for _ in range(9):
        sign_in(client, "rita", "guess")
    minutes_pass(1)

    assert [sign_in(client, "rita", "guess").status_code for _ in range(2)] == [200, 429]


def test_guesses_made_at_once_keep_to_the_limit(cast):
    def guess(_):
        with throttle.guess_at_password(RequestFactory().post("/"), "rita"):
            raise KeyError

    with ThreadPoolExecutor(8) as pool:
        guesses = [pool.submit(guess, number) for number in range(40)]

    assert [type(each.exception()) for each in guesses].count(KeyError) == 10


def test_sign_ins_that_succeed_are_not_counted(cast, client):
    assert {sign_in(client, "rita").status_code for _ in range(12)} == {302}


def test_the_account_page_is_no_place_to_guess(cast, client):
    client.force_login(cast.rita)
    for _ in range(10):
        client.post("/account/", {"current": "guess", "new": "a new password"})

    assert client.post("/account/", {"current": PASSWORD, "new": "new one!"}).status_code == 429
    assert fresh(cast.rita).check_password(PASSWORD)


def test_codes_are_limited_for_the_account_whatever_the_browser(cast, client, minutes_pass):
    app = set_up_totp(client, cast.rita)

    def attempt(code, number=0):
        sign_in(browser := Client(), "rita")
        return browser.post(SECOND_STEP, {"code": code}, REMOTE_ADDR=f"192.0.2.{number}")

    for _ in range(6):
        assert [attempt("1", number).status_code for number in range(6)] == [200] * 5 + [429]
        minutes_pass(5)
    assert "in a day" in attempt(app.code()).text

    totp.reset(cast.rita, cast.ada)
    assert attempt(set_up_totp(client, cast.rita).code(1)).status_code == 302


def test_without_redis_nobody_new_gets_in_and_is_told_why(cast, client, lose_redis):
    app = set_up_totp(client, cast.rita)
    sign_in(halfway := Client(), "rita")
    newcomer = Client()

    lose_redis()

    for answer in (sign_in(newcomer, "raj"), halfway.post(SECOND_STEP, {"code": app.code(1)})):
        assert answer.status_code == 503
        assert "cannot reach Redis" in answer.text
    assert [is_in(each) for each in (newcomer, halfway, client)] == [False, False, True]
