"""The settings that come from environment variables. docs/reference/settings.md lists them."""

import re
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    AnyUrl,
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveInt,
    UrlConstraints,
)
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, SettingsConfigDict

DatabaseUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["postgres", "postgresql"])]
RedisUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["redis", "rediss", "unix"])]
BucketUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["s3"], host_required=True)]


def _servable(url: HttpUrl) -> HttpUrl:
    is_plain = re.fullmatch(r"(/[\w.~-]+)*/?", url.path or "", re.ASCII)
    if not is_plain or url.username or url.password or re.search("[?#]", str(url)):
        raise PydanticCustomError(
            "public_url",
            "Give only a scheme, a host, a port and a path of letters, digits or any of _ . ~ -",
        )
    return url


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MAYRUN_", env_ignore_empty=True)

    data: Path = Field(default_factory=lambda: user_data_path("mayrun"))
    database_url: DatabaseUrl | None = Field(default=None, validation_alias="DATABASE_URL")
    redis_url: RedisUrl | None = Field(default=None, validation_alias="REDIS_URL")
    storage_url: BucketUrl | None = None
    secret_key: Annotated[str, Field(min_length=50)] | None = None
    public_url: Annotated[HttpUrl, AfterValidator(_servable)] | None = None
    trusted_proxies: str = "127.0.0.1"
    metrics_token: Annotated[str, Field(min_length=16)] | None = None
    log_format: Literal["text", "json"] = "text"
    lease_seconds: Annotated[int, Field(ge=3)] = 30
    drain_seconds: NonNegativeInt = 70
    max_sandboxes: PositiveInt = 16
    warm_sandboxes: NonNegativeInt = 2
    idle_seconds: PositiveInt = 60
    kernel_idle_seconds: PositiveInt = 3600
    max_failures: PositiveInt = 5
    max_runs: PositiveInt = 500
    token_calls_a_minute: PositiveInt = 60_000
    token_open_requests: PositiveInt = 10_000
    token_stored_mib: PositiveInt = 102_400
    signing_key: Path | None = None
    checkpoint_seconds: PositiveInt = 300
    checkpoint_folder: Path | None = None
    checkpoint_webhook: HttpUrl | None = None
    stamp_url: HttpUrl | None = None
    stamp_root: Path | None = None
    verify_hours: NonNegativeInt = 24

    @property
    def folder(self) -> Path:
        return self.data.expanduser().resolve()

    @property
    def database_file(self) -> Path:
        return self.folder / "mayrun.sqlite3"

    @property
    def secret_key_file(self) -> Path:
        return self.folder / "secret-key"


class CannotStart(Exception):
    pass
