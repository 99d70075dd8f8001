"""OpenID Connect's code flow: what the console asks the provider, and what it checks."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import requests
from django.core.cache import cache
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from approvals.actions.identities import Identity
from console.settings.oidc import Oidc, ProtectedUrl

DISCOVERY_SECONDS = 300
CALL_SECONDS = 5

_groups: TypeAdapter[list[str] | str | None] = TypeAdapter(list[str] | str | None)


class ProviderFault(Exception):
    """Says what the provider did wrong, in words that are safe to show and to log."""


@dataclass(frozen=True)
class PendingSignIn:
    """What the browser holds while it is away at the provider."""

    wanted: str
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(96))
    state: str = field(default_factory=secrets.token_urlsafe)
    nonce: str = field(default_factory=secrets.token_urlsafe)


class Discovery(BaseModel):
    issuer: str
    authorization_endpoint: ProtectedUrl
    token_endpoint: ProtectedUrl
    userinfo_endpoint: ProtectedUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class IdToken(BaseModel):
    sub: Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=255)]
    iss: str
    nonce: str
    exp: FiniteFloat
    aud: str | list[str]
    azp: str | None = None
    jti: str | None = None

    def was_issued_to(self, client_id: str) -> bool:
        """Naming us among several audiences is not enough."""
        audiences = [self.aud] if isinstance(self.aud, str) else self.aud
        if self.azp:
            return self.azp == client_id and client_id in audiences
        return audiences == [client_id]

    def spend(self) -> bool:
        """False if it has expired, or was seen before."""
        left = self.exp - time.time()
        key = f"jwt:iss={self.iss},jti={self.jti}"
        return left > 0 and (self.jti is None or cache.add(key, True, left))


class Provider:
    def __init__(self, oidc: Oidc, callback_url: str) -> None:
        self._oidc = oidc
        self._found = _discover(oidc.issuer)
        self._callback_url = callback_url

    def authorization_url(self, pending: PendingSignIn) -> str:
        scopes = dict.fromkeys(["openid", *self._oidc.scopes.replace(",", " ").split()])
        challenge = hashlib.sha256(pending.verifier.encode()).digest()
        query = {
            "response_type": "code",
            "client_id": self._oidc.client_id,
            "redirect_uri": self._callback_url,
            "scope": " ".join(scopes),
            "state": pending.state,
            "nonce": pending.nonce,
            "code_challenge": urlsafe_base64_encode(challenge),
            "code_challenge_method": "S256",
        }
        endpoint = self._found.authorization_endpoint
        return endpoint + ("&" if "?" in endpoint else "?") + urlencode(query)

    def identify(self, code: str, pending: PendingSignIn) -> tuple[Identity, list[str]]:
        """Who signed in, and their groups."""
        with _or_fault("It gave no token. Check the client's id and secret."):
            tokens = self._redeem(code, pending.verifier)
            access_token = tokens["access_token"]
        with _or_fault("Its ID token is missing, out of date, or meant for someone else."):
            claims = self._claims_in(tokens["id_token"], pending)
        lacks_some = not {self._oidc.groups_claim, "preferred_username"} <= claims.keys()
        if lacks_some and self._found.userinfo_endpoint:
            with _or_fault("Its userinfo endpoint did not describe the same person."):
                more = _get(self._found.userinfo_endpoint, bearer=access_token)
                if more["sub"] != claims["sub"]:
                    raise ValueError
            claims = more | claims
        names = (str(claims.get(each) or "") for each in ("preferred_username", "email"))
        name = next((each for each in names if each and each.isascii()), claims["sub"])
        identity = Identity(self._oidc.issuer, claims["sub"], name)
        return identity, _groups_in(claims, self._oidc.groups_claim)

    def _redeem(self, code: str, verifier: str) -> dict[str, Any]:
        client_id, secret = self._oidc.client_id, self._oidc.client_secret.get_secret_value()
        url, methods = self._found.token_endpoint, self._found.token_endpoint_auth_methods_supported
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": verifier,
            "redirect_uri": self._callback_url,
        }
        # A provider lists every method that it has, but registers a client for Basic by default.
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            return _call("POST", url, data=form | {"client_id": client_id, "client_secret": secret})
        # OAuth wants the id and secret form-encoded inside Basic.
        return _call("POST", url, data=form, auth=(quote(client_id, ""), quote(secret, "")))

    def _claims_in(self, id_token: object, pending: PendingSignIn) -> dict[str, Any]:
        # It came straight from the provider, so TLS vouches for it in place of its signature.
        _header, payload, _signature = str(id_token).split(".")
        claims = json.loads(urlsafe_base64_decode(payload))
        token = IdToken.model_validate(claims)
        fits = token.iss == self._found.issuer and token.nonce == pending.nonce
        if not (fits and token.was_issued_to(self._oidc.client_id) and token.spend()):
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
    return _call("GET", url, headers={"Authorization": f"Bearer {bearer}"} if bearer else {})


def _call(method: str, url: str, **options: Any) -> dict[str, Any]:
    answer = requests.request(method, url, timeout=CALL_SECONDS, **options)
    if not answer.ok:
        raise ValueError
    return dict(answer.json())


@contextmanager
def _or_fault(cause: str) -> Iterator[None]:
    """The errors' own words are dropped: they quote answers, which may hold tokens."""
    try:
        yield
    except (ValueError, KeyError, TypeError):
        raise ProviderFault(cause) from None
    except OSError as error:
        raise ProviderFault(f"It cannot be reached ({type(error).__name__}).") from None
