"""A profile says which image code runs in, and under which limits."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

MIB = 1024 * 1024
DEFAULT_IMAGE = "mayrun-sandbox:latest"


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    memory_mib: PositiveInt = 1024
    cpus: PositiveFloat = 1.0
    processes: PositiveInt = 128
    open_files: PositiveInt = 1024
    workspace_mib: PositiveInt = 512
    file_mib: PositiveInt = 256
    files: PositiveInt = 10_000
    output_mib: PositiveInt = 10
    max_timeout: PositiveInt = 600


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = "default"
    image: str = DEFAULT_IMAGE
    runtime: str | None = None
    limits: Limits = Limits()


DEFAULT_PROFILE = Profile()
