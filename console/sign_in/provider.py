"""OpenID Connect's code flow, on allauth's client. It is slow to import, so it loads on first use.

allauth's own views for it would keep accounts of their own, outside the record, and send no nonce.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.internal import jwtkit
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.utils import generate_code_challenge
from django.core.cache import cache
from pydantic import BaseModel, Field, TypeAdapter

from approvals.actions.identities import Identity
from console.sign_in.environment import Oidc, ProtectedUrl
from console.sign_in.trip import ProviderFault, Trip

DISCOVERY_SECONDS = 300

_groups: TypeAdapter[list[str] | str | None] = TypeAdapter(list[str] | str | None)


class Discovery(BaseModel):
    issuer: str
    authorization_endpoint: ProtectedUrl
    token_endpoint: ProtectedUrl
    userinfo_endpoint: ProtectedUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class IdToken(BaseModel):
    sub: Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=255)]
    nonce: str
    exp: float


class Provider:
    def __init__(self, oidc: Oidc, callback_url: str) -> None:
        self._oidc = oidc
        self._found = _discover(oidc.issuer)
        methods = self._found.token_endpoint_auth_methods_supported
        self._client = OAuth2Client(
            None,
            oidc.client_id,
            oidc.client_secret.get_secret_value(),
            "POST",
            self._found.token_endpoint,
            callback_url,
            basic_auth="client_secret_post" not in methods,
        )

    def depart(self, wanted: str) -> tuple[str, Trip]:
        """Where to send the browser, and what it must bring back."""
        challenge = generate_code_challenge()
        trip = Trip(verifier=challenge.pop("code_verifier"), wanted=wanted)
        endpoint, _, own_query = self._found.authorization_endpoint.partition("?")
        url = self._client.get_redirect_url(
            endpoint,
            ["openid", *self._oidc.scopes.replace(",", " ").split()],
            challenge | {"state": trip.state, "nonce": trip.nonce},
        )
        return f"{url}&{own_query}" if own_query else url, trip

    def identify(self, code: str, trip: Trip) -> tuple[Identity, list[str]]:
        """Who signed in, and their groups."""
        with _or_fault("It gave no token. Check the client's id and secret."):
            tokens = self._client.get_access_token(code, trip.verifier)
        with _or_fault("Its ID token is missing, out of date, or meant for someone else."):
            claims = self._claims_in(tokens["id_token"], trip)
        lacks_some = not {self._oidc.groups_claim, "preferred_username"} <= claims.keys()
        if lacks_some and self._found.userinfo_endpoint:
            with _or_fault("Its userinfo endpoint did not describe the same person."):
                more = _get(self._found.userinfo_endpoint, bearer=tokens["access_token"])
                if more["sub"] != claims["sub"]:
                    raise ValueError
            claims = more | claims
        with _or_fault(f"Its claim {self._oidc.groups_claim} is not a list of names."):
            groups = _groups.validate_python(claims.get(self._oidc.groups_claim)) or []
        names = (str(claims.get(each) or "") for each in ("preferred_username", "email"))
        name = next((each for each in names if each and each.isascii()), claims["sub"])
        identity = Identity(self._oidc.issuer, claims["sub"], name)
        return identity, [groups] if isinstance(groups, str) else groups

    def _claims_in(self, id_token: str, trip: Trip) -> dict[str, Any]:
        # It came straight from the provider, so TLS vouches for it in place of its signature.
        claims = jwtkit.verify_and_decode(
            credential=id_token,
            issuer=self._found.issuer,
            audience=self._oidc.client_id,
            verify_signature=False,
            keys_url=None,
            lookup_kid=None,
        )
        if IdToken.model_validate(claims).nonce != trip.nonce:
            raise ValueError
        return dict(claims)


def _discover(issuer: str) -> Discovery:
    url = f"{issuer}/.well-known/openid-configuration"
    if kept := cache.get(url):
        return Discovery.model_validate(kept)
    with _or_fault(f"{url} does not describe a provider with https endpoints."):
        found = Discovery.model_validate(_get(url))
    if found.issuer.rstrip("/") != issuer:
        raise ProviderFault(f"It calls itself {found.issuer!r}, which is not MAYRUN_OIDC_ISSUER.")
    cache.set(url, found.model_dump(), DISCOVERY_SECONDS)
    return found


def _get(url: str, bearer: str = "") -> dict[str, Any]:
    with get_adapter().get_requests_session() as http:
        answer = http.get(url, headers={"Authorization": f"Bearer {bearer}"} if bearer else {})
    if not answer.ok:
        raise ValueError
    return dict(answer.json())


@contextmanager
def _or_fault(cause: str) -> Iterator[None]:
    """The errors' own words are dropped: they quote answers, which may hold tokens."""
    try:
        yield
    except (OAuth2Error, ValueError, KeyError, TypeError):
        raise ProviderFault(cause) from None
    except OSError as error:
        raise ProviderFault(f"It cannot be reached ({type(error).__name__}).") from None
