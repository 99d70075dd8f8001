"""Against oidc-provider-mock, which is a stand-in for a company's provider."""

import json
import re
import socket
from copy import deepcopy
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from django.test import Client

from approvals.actions import people, teams, totp
from approvals.errors import Forbidden
from approvals.models import Event, Role, User
from approvals.queries.access import System
from console.settings.environment import CannotStart
from console.settings.oidc import read_oidc
from console.sign_in import provider as flow
from tests.rig.cast import fresh
from tests.rig.sign_in import CLIENT_SECRET, identity_provider, is_in, sign_in, told

ROLES = {
    "Reviewers": {"default": "reviewer"},
    "Leads": {"Default": "admin"},
    "Compliance": {"default": "auditor", "risk": "auditor"},
}


@pytest.fixture(scope="module")
def provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture(autouse=True)
def configure(provider, settings, monkeypatch):
    def configure(**changes):
        for name, value in changes.items():
            monkeypatch.setenv(f"MAYRUN_OIDC_{name}", value)
        settings.MAYRUN_OIDC = read_oidc()

    # The provider takes plain http only for this host name.
    settings.MAYRUN_PUBLIC_URL = "http://localhost:8000"
    configure(
        ISSUER=provider.url,
        CLIENT_ID="mayrun",
        CLIENT_SECRET=CLIENT_SECRET,
        ROLES=json.dumps(ROLES),
    )
    return configure


@pytest.fixture
def arrive(cast, provider):
    def arrive(client, subject="s-1", query="", groups=("Reviewers",), **claims):
        provider.knows(subject, **{"preferred_username": "sam", "groups": groups} | claims)
        url = client.get(f"/sign-in/oidc/{query}")["Location"]
        return client.get(provider.answer(url, sub=subject))

    return arrive


def roles_of(name):
    return dict(User.objects.get(name=name).memberships.values_list("team__name", "role"))


def test_a_first_sign_in_makes_an_account_with_the_groups_roles(arrive, client, provider):
    answer = arrive(client, query="?next=/history/", groups=["Leads", "Compliance", "Chess"])

    assert answer["Location"] == "/history/"
    assert is_in(client)
    assert client.session.get_expiry_age() <= 12 * 3600
    assert roles_of("sam") == {"default": "admin", "risk": "auditor"}
    created = Event.objects.filter(kind="user.created").last()
    assert created.content == {"name": "sam", "issuer": provider.url, "subject": "s-1"}
    assert told("user.signed_in") == ["sam signed in by single sign-on"] * 2


def test_each_sign_in_applies_the_groups_again(arrive, client):
    arrive(client, groups=["Leads", "Compliance"])
    before = len(told("user.role_set"))

    arrive(Client(), groups="Reviewers")
    arrive(Client(), groups=["Reviewers"])

    assert client.get("/admin/").status_code == 403
    assert told("user.role_set")[before:] == [
        "The console set the role of sam to reviewer",
        "The console set the role of sam to none",
    ]


def test_losing_every_group_takes_every_role_and_signs_out(arrive, client):
    arrive(client)

    answer = arrive(Client(), groups=None)

    assert (answer.status_code, roles_of("sam"), is_in(client)) == (403, {}, False)


def test_a_person_with_no_mapped_group_is_told_so_and_gets_no_account(arrive, client):
    answer = arrive(client, groups=["Chess", "reviewers"])

    assert "none of your groups" in answer.text
    assert not is_in(client)
    assert not User.objects.filter(name="sam").exists()
    assert told("user.sign_in_refused") == [
        "Single sign-on as an unknown user was turned away once"
    ]


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        ({"preferred_username": "ADA"}, "ada-2"),
        ({"preferred_username": "", "email": "ada"}, "ada-2"),
        ({"preferred_username": "аda", "email": "Ada.L+x@corp.example"}, "ada.l+x@corp.example"),
        ({"preferred_username": "<b> \0.x"}, "b.x"),
        ({"preferred_username": "..."}, "user"),
        ({"preferred_username": "x" * 500}, "x" * 58),
    ],
)
def test_no_name_or_address_leads_to_someone_elses_account(cast, arrive, client, claims, name):
    arrive(client, **claims)

    assert client.get("/account/").context["user"].name == name
    assert (roles_of(name), roles_of("ada")) == ({"default": "reviewer"}, {"default": "admin"})


def test_a_person_is_their_issuer_and_subject(arrive, client, configure):
    arrive(client, "s-1")
    arrive(client, "s-1", preferred_username="renamed")
    arrive(Client(), "S-1")
    with identity_provider() as other:
        configure(ISSUER=other.url)
        assert not is_in(client)
        other.knows("s-1", preferred_username="sam", groups=["Leads"])
        client.get(other.answer(client.get("/sign-in/oidc/")["Location"], sub="s-1"))

    names = User.objects.exclude(issuer="").order_by("id").values_list("name", flat=True)
    assert list(names) == ["sam", "sam-2", "sam-3"]


def test_a_disabled_user_stays_out(cast, arrive, client):
    arrive(client)
    people.set_active(User.objects.get(name="sam"), False, cast.ada)

    assert "is disabled" in arrive(client, groups=["Leads"]).text
    assert (is_in(client), roles_of("sam")) == (False, {"default": "reviewer"})


def test_the_provider_alone_gives_roles_and_ways_in(cast, arrive, client):
    totp.set_required(cast.team, True, cast.ada)
    arrive(client, groups=["Leads"])
    sam = User.objects.get(name="sam")

    for change in (
        lambda: people.set_role(sam, cast.team, Role.AUDITOR, cast.ada),
        lambda: people.set_password(sam, "a way round", System.OPERATOR),
        lambda: teams.create("mine", sam),
    ):
        with pytest.raises(Forbidden, match="identity provider"):
            change()
    assert client.get("/account/two-step/").status_code == 403
    assert "do not match" in sign_in(Client(), "sam", fresh(sam).password).text


def test_passwords_can_be_turned_off(arrive, client, configure):
    sign_in(client, "rita")

    configure(ONLY="true")

    assert not is_in(client)
    assert 'type="password"' not in client.get("/sign-in/").text
    assert "does not take passwords" in sign_in(client, "rita").text
    arrive(client)
    assert is_in(client)


def test_the_way_back_works_once_and_only_in_the_browser_that_left(cast, provider, client):
    provider.knows("s-1", groups=["Reviewers"])
    back = provider.answer(client.get("/sign-in/oidc/")["Location"], sub="s-1")
    copier, bystander = Client(), Client()
    copier.cookies = deepcopy(client.cookies)
    bystander.get("/sign-in/oidc/")

    statuses = [
        each.get(back).status_code for each in (Client(), bystander, client, client, copier)
    ]

    assert statuses == [400, 400, 302, 400, 502]


def test_a_code_from_another_sign_in_is_refused(cast, provider, client):
    provider.knows("s-1", groups=["Reviewers"])
    url = client.get("/sign-in/oidc/")["Location"]
    assert "code_challenge_method=S256" in url

    answer = client.get(provider.answer(re.sub(r"nonce=[^&]+", "nonce=other", url), sub="s-1"))

    assert "meant for someone else" in answer.text
    assert not is_in(client)


@pytest.mark.parametrize(
    "claims",
    [
        {"aud": "another"},
        {"aud": ["mayrun", "another"]},
        {"aud": ["mayrun", "another"], "azp": "another"},
        {"aud": "another", "azp": "mayrun"},
        {"iss": "https://other.example"},
        {"exp": 1},
        {"groups": [{}]},
    ],
)
def test_a_token_that_does_not_fit_is_refused(arrive, client, claims):
    assert arrive(client, **claims).status_code == 502
    assert not is_in(client)


def test_a_token_with_an_id_works_once(arrive):
    assert [arrive(Client(), jti="one").status_code for _ in range(2)] == [302, 502]


def test_the_code_is_redeemed_with_the_verifier_of_its_challenge(
    cast, provider, client, monkeypatch
):
    forms, send = [], requests.request

    def noting(*call, **options):
        forms.append(options.get("data", {}))
        return send(*call, **options)

    monkeypatch.setattr(requests, "request", noting)
    provider.knows("s-1", groups=["Reviewers"])
    url = client.get("/sign-in/oidc/")["Location"]
    client.get(provider.answer(url, sub="s-1"))

    (verifier,) = (form["code_verifier"] for form in forms if form)
    assert re.fullmatch(r"[\w.~-]{43,128}", verifier)
    assert parse_qs(urlsplit(url).query)["code_challenge"] == [create_s256_code_challenge(verifier)]
    assert verifier not in url


def test_a_token_that_was_issued_to_the_console_may_have_other_audiences(arrive, client):
    arrive(client, aud=["mayrun", "another"], azp="mayrun")

    assert is_in(client)


def test_too_many_groups_for_a_token_is_explained_and_takes_no_role(arrive, client):
    arrive(client)

    answer = arrive(Client(), groups=None, _claim_names={"groups": "src1"})

    assert "over 200 groups" in answer.text
    assert (answer.status_code, roles_of("sam")) == (502, {"default": "reviewer"})


@pytest.mark.parametrize("is_verified", [True, False, None])
def test_an_address_gives_a_role_only_if_it_is_verified(arrive, client, configure, is_verified):
    configure(GROUPS_CLAIM="email", ROLES='{"sam@corp.example": {"default": "admin"}}')

    arrive(client, email="sam@corp.example", email_verified=is_verified)

    assert is_in(client) == bool(is_verified)


@pytest.mark.parametrize(
    "methods", [["client_secret_basic", "client_secret_post"], ["client_secret_post"]]
)
def test_the_secret_goes_by_basic_if_it_can_and_arrives_whole(
    arrive, provider, client, configure, monkeypatch, methods
):
    secret, get = "a+b%41:c é", flow._get
    listed = {"token_endpoint_auth_methods_supported": methods}
    monkeypatch.setattr(flow, "_get", lambda *url, **more: get(*url, **more) | listed)
    with monkeypatch.context() as patch:
        patch.setattr("oidc_provider_mock._app.secrets.token_urlsafe", lambda *_: secret)
        registered = provider.register("http://localhost:8000/sign-in/oidc/callback/", methods[0])
    assert registered["client_secret"] == secret
    configure(CLIENT_ID=registered["client_id"], CLIENT_SECRET=secret)

    arrive(client)

    assert is_in(client)


def test_signing_in_leads_only_to_this_console(arrive, client):
    assert arrive(client, query="?next=//other.example/")["Location"] == "/"


def test_cancelling_at_the_provider_says_so(cast, provider, client):
    back = provider.answer(client.get("/sign-in/oidc/")["Location"], action="deny")

    assert "You cancelled" in client.get(back).text


def test_a_wrong_client_secret_is_named_as_the_cause_but_not_shown(
    arrive, provider, client, configure, caplog
):
    registered = provider.register(
        "http://localhost:8000/sign-in/oidc/callback/", "client_secret_basic"
    )
    configure(CLIENT_ID=registered["client_id"])

    page = arrive(client).text

    assert "id and secret" in page
    assert "id and secret" in caplog.text
    assert "own secret" not in page + caplog.text
    configure(CLIENT_SECRET=registered["client_secret"])
    assert arrive(client).status_code == 302


def test_a_provider_that_is_down_leaves_passwords_working(cast, client, configure):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        configure(ISSUER=f"http://127.0.0.1:{deaf.getsockname()[1]}")

        assert "cannot be reached" in client.get("/sign-in/oidc/").text
    assert sign_in(client, "rita").status_code == 302


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ISSUER", "http://id.example", "https"),
        ("ISSUER", "", "required"),
        ("CLIENT_SECRET", "", "required"),
        ("ROLES", "Leads=admin", "Invalid JSON"),
        ("ROLES", "{}", "at least 1"),
        ("ROLES", '{"Leads": {"default": "boss"}}', "Leads > default: Input should be"),
        ("ROLES", '{"Leads": {"my team": "admin"}}', "A team name has"),
    ],
)
def test_a_wrong_setting_stops_the_start_and_is_named(configure, name, value, cause):
    with pytest.raises(CannotStart, match=f"MAYRUN_OIDC_{name}.*{cause}"):
        configure(**{name: value})
