"""OpenID Connect's code flow, on allauth's client. It is slow to import, so it loads on first use.

allauth's own views for it would keep accounts of their own, outside the record, and send no nonce.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import quote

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
    aud: str | list[str]
    azp: str | None = None

    def was_issued_to(self, client_id: str) -> bool:
        """Naming us among several audiences is not enough."""
        return self.azp == client_id if self.azp else self.aud in (client_id, [client_id])


class Provider:
    def __init__(self, oidc: Oidc, callback_url: str) -> None:
        self._oidc = oidc
        self._found = _discover(oidc.issuer)
        methods = self._found.token_endpoint_auth_methods_supported
        # A provider lists every method that it has, but registers a client for Basic by default.
        self._uses_basic = "client_secret_basic" in methods or "client_secret_post" not in methods
        self._callback_url = callback_url

    def depart(self, wanted: str) -> tuple[str, Trip]:
        """Where to send the browser, and what it must bring back."""
        challenge = generate_code_challenge()
        trip = Trip(verifier=challenge.pop("code_verifier"), wanted=wanted)
        endpoint, _, own_query = self._found.authorization_endpoint.partition("?")
        url = self._client(encoded=False).get_redirect_url(
            endpoint,
            ["openid", *self._oidc.scopes.replace(",", " ").split()],
            challenge | {"state": trip.state, "nonce": trip.nonce},
        )
        return f"{url}&{own_query}" if own_query else url, trip

    def identify(self, code: str, trip: Trip) -> tuple[Identity, list[str]]:
        """Who signed in, and their groups."""
        with _or_fault("It gave no token. Check the client's id and secret."):
            tokens = self._client(encoded=self._uses_basic).get_access_token(code, trip.verifier)
        with _or_fault("Its ID token is missing, out of date, or meant for someone else."):
            claims = self._claims_in(tokens["id_token"], trip)
        lacks_some = not {self._oidc.groups_claim, "preferred_username"} <= claims.keys()
        if lacks_some and self._found.userinfo_endpoint:
            with _or_fault("Its userinfo endpoint did not describe the same person."):
                more = _get(self._found.userinfo_endpoint, bearer=tokens["access_token"])
                if more["sub"] != claims["sub"]:
                    raise ValueError
            claims = more | claims
        names = (str(claims.get(each) or "") for each in ("preferred_username", "email"))
        name = next((each for each in names if each and each.isascii()), claims["sub"])
        identity = Identity(self._oidc.issuer, claims["sub"], name)
        return identity, _groups_in(claims, self._oidc.groups_claim)

    def _client(self, *, encoded: bool) -> OAuth2Client:
        """OAuth wants the id and secret form-encoded inside Basic, and allauth does not do that."""
        credentials = (self._oidc.client_id, self._oidc.client_secret.get_secret_value())
        return OAuth2Client(
            None,
            *(quote(each, safe="") if encoded else each for each in credentials),
            "POST",
            self._found.token_endpoint,
            self._callback_url,
            basic_auth=self._uses_basic,
        )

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
        token = IdToken.model_validate(claims)
        if token.nonce != trip.nonce or not token.was_issued_to(self._oidc.client_id):
            raise ValueError
        return dict(claims)


def _groups_in(claims: dict[str, Any], claim: str) -> list[str]:
    with _or_fault(f"Its claim {claim} is not a list of names."):
        groups = _groups.validate_python(claims.get(claim)) or []
        is_elsewhere = claim in claims.get("_claim_names", ())
    # Read as no groups, this would take the person's roles away.
    if is_elsewhere and not groups:
        raise ProviderFault(
            f"It sent a link in place of the claim {claim}, as Entra ID does for someone in over "
            "200 groups. Have it send only the groups that are assigned to this application."
        )
    if claim == "email" and claims.get("email_verified") is not True:
        return []
    return [groups] if isinstance(groups, str) else groups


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
