"""The steps of signing in, an authenticator app and an identity provider."""

import base64
import hmac
import re
import time
from contextlib import contextmanager

import httpx

from approvals.models import Event
from console.pages import story
from tests.rig.cast import PASSWORD

SECOND_STEP = "/sign-in/second-step/"
CLIENT_SECRET = "the client's own secret"


def sign_in(client, name, password=PASSWORD, query="", address="127.0.0.1"):
    fields = {"username": name, "password": password}
    return client.post(f"/sign-in/{query}", fields, REMOTE_ADDR=address)


def is_in(client):
    return client.get("/account/").status_code == 200


def told(*kinds):
    return [each.sentence for each in story.tell(Event.objects.filter(kind__in=kinds))]


class App:
    """Reads the key off the set-up page. It computes codes by RFC 6238, apart from the console."""

    def __init__(self, page):
        self.key = re.search(r'id="key">([A-Z2-7 ]+)<', page)[1].replace(" ", "")

    def code(self, steps_ahead=0):
        return code_of(self.key, steps_ahead)


def code_of(key, steps_ahead=0):
    step = int(time.time() // 30) + steps_ahead
    digest = hmac.digest(base64.b32decode(key), step.to_bytes(8), "sha1")
    chosen = digest[digest[-1] % 16 :][:4]
    return f"{int.from_bytes(chosen) % 2**31 % 10**6:06}"


def recovery_codes_on(page):
    return re.findall(r"\b\d{4}-\d{4}-\d{4}\b", page)


def set_up_totp(client, user):
    """Leaves the client signed in. The app's next unused code is one step ahead."""
    client.force_login(user)
    app = App(client.get("/account/two-step/").text)
    app.first_code = app.code()
    page = client.post("/account/two-step/", {"current": PASSWORD, "code": app.first_code})
    app.recovery_codes = recovery_codes_on(page.text)
    assert len(app.recovery_codes) == 10
    return app


class IdentityProvider:
    def __init__(self, url):
        self.url = url
        self._http = httpx.Client(base_url=url, verify=False, timeout=30)

    def knows(self, subject, **claims):
        self._http.put(f"/users/{subject}", json=claims).raise_for_status()

    def register(self, callback_url, method):
        wanted = {"redirect_uris": [callback_url], "token_endpoint_auth_method": method}
        return self._http.post("/oauth2/clients", json=wanted).json()

    def answer(self, authorization_url, **fields):
        """Fill in its form, and return where it sends the browser."""
        return self._http.post(authorization_url, data=fields).headers["Location"]


@contextmanager
def identity_provider(**options):
    from oidc_provider_mock import run_server_in_thread

    with run_server_in_thread(require_nonce=True, **options) as server:
        yield IdentityProvider(f"http://localhost:{server.server_port}")
