"""A profile says which image code runs in, and under which limits."""

import json
import tomllib
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from sandbox.backends.azure.settings import AZURE_RUN_SECONDS, AzureSettings
from sandbox.backends.kubernetes.settings import KubernetesSettings, fit_for_profile
from sandbox.backends.local.settings import LocalSettings
from sandbox.network.settings import NetworkSettings

MIB = 1024 * 1024
DEFAULT_IMAGE = "mayrun-sandbox:latest"
FORMAT_VERSION = 1
# Files live in memory, and must leave this much, or half of it, for the supervisor and the code.
_FREE_MIB = 128


class InvalidProfile(ValueError):
    """The message names the key and the cause."""


class BackendName(StrEnum):
    DOCKER = "docker"
    JUPYTER = "jupyter"
    KUBERNETES = "kubernetes"
    AZURE = "azure"
    LOCAL = "local"


class Limits(BaseModel):
    """The lower bounds are what the supervisor needs; the upper, what the engine accepts."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # Files count too: every writable folder lives in memory.
    memory_mib: Annotated[int, Field(ge=32, le=2**22)] = 1024
    cpus: Annotated[float, Field(ge=0.01, le=1024)] = 1.0
    processes: Annotated[int, Field(ge=8, le=2**20)] = 128
    open_files: Annotated[int, Field(ge=32, le=2**20)] = 1024
    workspace_mib: Annotated[int, Field(ge=1, le=2**22)] = 512
    temporary_mib: Annotated[int, Field(ge=1, le=2**22)] = 256
    file_mib: Annotated[int, Field(ge=1, le=2**22)] = 256
    files: Annotated[int, Field(ge=1, le=2**20)] = 10_000
    output_mib: Annotated[int, Field(ge=1, le=1024)] = 10
    max_timeout: Annotated[int, Field(ge=1, le=86_400)] = 600


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=64)] = "default"
    backend: BackendName = BackendName.DOCKER
    image: Annotated[str, Field(pattern=r"^[a-z0-9][A-Za-z0-9_./:@-]*$")] = DEFAULT_IMAGE
    runtime: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")] | None = None
    # Whether a reviewer may try code in a throwaway sandbox before deciding.
    rehearsal: bool = True
    limits: Limits = Limits()
    kubernetes: Annotated[
        KubernetesSettings | None, AfterValidator(fit_for_profile), Field(validate_default=True)
    ] = None
    azure: AzureSettings | None = None
    local: LocalSettings | None = None
    network: NetworkSettings | None = None

    @field_validator("network")
    @classmethod
    def _can_grant(cls, network: NetworkSettings | None, so_far: ValidationInfo) -> Any:
        if network and (so_far.data.get("backend") != "docker" or so_far.data.get("runtime")):
            raise PydanticCustomError(
                "network", "Only the docker backend grants hosts, and only with no `runtime`"
            )
        return network

    @property
    def is_containerless(self) -> bool:
        """Whether code runs outside any container of Mayrun's, with no image and no cgroup."""
        return self.backend in (BackendName.AZURE, BackendName.LOCAL)

    @property
    def has_no_walls(self) -> bool:
        return self.backend is BackendName.LOCAL

    @property
    def runs_on(self) -> str:
        if self.azure:
            return self.azure.pool
        if self.backend is BackendName.LOCAL:
            user = self.local.user if self.local else None
            return "the runner's machine, as " + (user or "the runner's own user")
        return self.image

    @model_validator(mode="after")
    def _fits_its_backend(self) -> Self:
        if problem := next(_backend_problems(self), None):
            raise PydanticCustomError("backend", problem)
        return self


def _backend_problems(profile: Profile) -> Iterator[str]:
    backend = profile.backend
    for name in (BackendName.AZURE, BackendName.LOCAL):
        if getattr(profile, name) and backend is not name:
            yield f'{name}: This table needs `backend = "{name}"`'
    if not profile.is_containerless:
        return
    keys = {"image": profile.image != DEFAULT_IMAGE, "runtime": profile.runtime is not None}
    for cap in ("memory_mib", "cpus", "processes", "open_files", "temporary_mib"):
        keys[f"limits.{cap}"] = getattr(profile.limits, cap) != Limits.model_fields[cap].default
    for key in filter(keys.get, keys):
        yield f"{key}: The {backend} backend cannot apply it. Remove the key"
    if backend is BackendName.AZURE and not profile.azure:
        yield "azure: Add this table, with `pool` and `egress_off_attested_by`"
    if profile.azure and profile.limits.max_timeout > AZURE_RUN_SECONDS:
        yield f"limits.max_timeout: Azure allows {AZURE_RUN_SECONDS} s a run"


DEFAULT_PROFILE = Profile()
BUILT_IN_PROFILES = (DEFAULT_PROFILE, Profile(name="jupyter", backend=BackendName.JUPYTER))


def parse_profile(name: str, data: bytes) -> Profile:
    """Read a profile from TOML. A key that is left out keeps its default."""
    try:
        table = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidProfile(f"Profile {name}: the file is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidProfile(f"Profile {name}: the file is not valid TOML: {error}.") from None
    version = table.pop("version", None)
    if type(version) is not int or version != FORMAT_VERSION:
        raise InvalidProfile(f"Profile {name}: version: begin with `version = {FORMAT_VERSION}`.")
    if "name" in table:
        raise InvalidProfile(f"Profile {name}: name: it is not set in the file. Remove the key.")
    if "azure" in table and isinstance(limits := table.setdefault("limits", {}), dict):
        limits.setdefault("max_timeout", AZURE_RUN_SECONDS)
    try:
        # As JSON, where strictness still lets a string be an enum and a list a tuple.
        profile = Profile.model_validate_json(
            json.dumps(table | {"name": name}, default=str), strict=True
        )
    except ValidationError as error:
        raise InvalidProfile(f"Profile {name}: {_describe(error)}.") from None
    return profile if profile.is_containerless else _fitted_to_its_memory(profile)


def _fitted_to_its_memory(profile: Profile) -> Profile:
    """Not a rule of the model, since a stored profile must always load."""
    limits = profile.limits
    room = limits.memory_mib - min(_FREE_MIB, limits.memory_mib // 2)
    if limits.workspace_mib <= room:
        return profile
    if "workspace_mib" in limits.model_fields_set:
        raise InvalidProfile(
            f"Profile {profile.name}: limits.workspace_mib: Files live in memory, and "
            f"`memory_mib = {limits.memory_mib}` has room for {room} MiB of them. "
            "Raise `memory_mib`, or lower `workspace_mib`."
        )
    return profile.model_copy(update={"limits": limits.model_copy(update={"workspace_mib": room})})


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        key, cause = ".".join(map(str, problem["loc"])), problem["msg"]
        if problem["type"] == "extra_forbidden":
            model = _table_at(problem["loc"][0]) if len(problem["loc"]) > 1 else Profile
            known = ", ".join(field for field in model.model_fields if field != "name")
            cause = f"Unknown key. The keys are {known}"
        problems.append(f"{key}: {cause}" if key else cause)
    return "; ".join(problems)


def _table_at(key: str | int) -> type[BaseModel]:
    annotation: Any = Profile.model_fields[str(key)].annotation
    table: type[BaseModel] = (*get_args(annotation), annotation)[0]
    return table
