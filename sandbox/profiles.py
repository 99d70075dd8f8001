"""A profile says which image code runs in, and under which limits."""

import json
import tomllib
from enum import StrEnum
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from sandbox.backends.kubernetes.settings import KubernetesSettings, fit_for_profile

MIB = 1024 * 1024
DEFAULT_IMAGE = "mayrun-sandbox:latest"
FORMAT_VERSION = 1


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


DEFAULT_PROFILE = Profile()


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
    try:
        # As JSON, where strictness still lets a string be an enum and a list a tuple.
        return Profile.model_validate_json(
            json.dumps(table | {"name": name}, default=str), strict=True
        )
    except ValidationError as error:
        raise InvalidProfile(f"Profile {name}: {_describe(error)}.") from None


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        key, cause = ".".join(map(str, problem["loc"])), problem["msg"]
        if problem["type"] == "extra_forbidden":
            model = _table_at(problem["loc"][0]) if len(problem["loc"]) > 1 else Profile
            known = ", ".join(field for field in model.model_fields if field != "name")
            cause = f"Unknown key. The keys are {known}"
        problems.append(f"{key}: {cause}")
    return "; ".join(problems)


def _table_at(key: str | int) -> type[BaseModel]:
    annotation: Any = Profile.model_fields[str(key)].annotation
    table: type[BaseModel] = (*get_args(annotation), annotation)[0]
    return table
