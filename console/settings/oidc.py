"""The MAYRUN_OIDC_* environment variables."""

import os
from collections.abc import Collection
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, Json, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from approvals.errors import Invalid
from approvals.text import checked_name
from console.settings.environment import CannotStart

PREFIX = "MAYRUN_OIDC_"
RoleName = Literal["auditor", "reviewer", "admin"]
_WEAKEST_FIRST = get_args(RoleName)


def _protected(url: str) -> str:
    parts = urlsplit(url)
    is_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
    if parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback)):
        return url
    raise ValueError("it must be an https address, unless it is on this machine")


def _team_name(name: str) -> str:
    try:
        return checked_name(name, "team")
    except Invalid as refusal:
        raise ValueError(str(refusal).rstrip(".")) from None


ProtectedUrl = Annotated[str, AfterValidator(_protected)]
RolesByTeam = dict[Annotated[str, AfterValidator(_team_name)], RoleName]


class Oidc(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True
    )

    issuer: Annotated[
        ProtectedUrl, Field(max_length=255), AfterValidator(lambda url: url.rstrip("/"))
    ]
    client_id: str
    client_secret: SecretStr
    roles: Annotated[Json[Annotated[dict[str, RolesByTeam], Field(min_length=1)]], NoDecode]
    groups_claim: str = "groups"
    scopes: str = "profile email"
    name: str = "single sign-on"
    session_hours: Annotated[int, Field(ge=1, le=24 * 14)] = 12
    only: bool = False

    def roles_of(self, groups: Collection[str]) -> dict[str, RoleName]:
        """By team. Where groups give several roles in one, the strongest."""
        given = (pair for group in groups for pair in self.roles.get(group, {}).items())
        return dict(sorted(given, key=lambda pair: _WEAKEST_FIRST.index(pair[1])))


def read_oidc() -> Oidc | None:
    if not any(value and name.upper().startswith(PREFIX) for name, value in os.environ.items()):
        return None
    try:
        return Oidc()  # type: ignore[call-arg]
    except ValidationError as error:
        fault = error.errors()[0]
        field, *within = (str(part) for part in fault["loc"] if part != "[key]")
        place = " at ".join([PREFIX + field.upper(), *([" > ".join(within)] if within else [])])
        raise CannotStart(f"{place}: {fault['msg'].removeprefix('Value error, ')}.") from None
