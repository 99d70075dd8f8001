"""The settings that come from environment variables. docs/console.md lists them."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, NonNegativeInt, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MAYRUN_", env_ignore_empty=True)

    data: Path = Field(default_factory=lambda: user_data_path("mayrun"))
    public_url: HttpUrl | None = None
    max_sandboxes: PositiveInt = 16
    idle_seconds: PositiveInt = 60
    max_failures: PositiveInt = 5
    max_runs: PositiveInt = 500
    token_calls_a_minute: PositiveInt = 60_000
    token_open_requests: PositiveInt = 10_000
    token_stored_mib: PositiveInt = 102_400
    signing_key: Path | None = None
    checkpoint_seconds: PositiveInt = 300
    checkpoint_folder: Path | None = None
    checkpoint_webhook: HttpUrl | None = None
    verify_hours: NonNegativeInt = 24

    @property
    def folder(self) -> Path:
        return self.data.expanduser().resolve()

    @property
    def secret_key_file(self) -> Path:
        return self.folder / "secret-key"
