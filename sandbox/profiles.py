"""A profile says which image code runs in, and under which limits."""

import json
import tomllib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from sandbox.backends.description import Description, Isolation
from sandbox.backends.registry import BACKENDS
from sandbox.network.settings import NetworkSettings

MIB = 1024 * 1024
DEFAULT_IMAGE = "mayrun-sandbox:latest"
FORMAT_VERSION = 1
_DEFAULT_BACKEND = next(iter(BACKENDS))
_TABLES = {name: each.table for name, each in BACKENDS.items() if each.table}
_GRANTING = [name for name, each in BACKENDS.items() if each.grants_hosts]
# Files live in memory, and must leave this much, or half of it, for the supervisor and the code.
_FREE_MIB = 128


class InvalidProfile(ValueError):
    """The message names the key and the cause."""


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


class _CommonKeys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=64)] = "default"
    backend: str = _DEFAULT_BACKEND
    image: Annotated[str, Field(pattern=r"^[a-z0-9][A-Za-z0-9_./:@-]*$")] = DEFAULT_IMAGE
    runtime: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")] | None = None
    # Whether a reviewer may try code in a throwaway sandbox before deciding.
    rehearsal: bool = True
    limits: Limits = Limits()


if TYPE_CHECKING:
    _WithTables = _CommonKeys
else:
    _WithTables = create_model(
        "_WithTables",
        __base__=_CommonKeys,
        backend=(Literal[*BACKENDS], _DEFAULT_BACKEND),
        **{
            name: (
                Annotated[table | None, AfterValidator(BACKENDS[name].check_table)],
                Field(None, validate_default=True),
            )
            for name, table in _TABLES.items()
        },
    )


class Profile(_WithTables):
    """The common keys, a table for each backend that has settings, and `network`."""

    network: NetworkSettings | None = None

    @property
    def settings(self) -> Any:
        """Its own backend's table, or None."""
        return vars(self).get(self.backend)

    @property
    def description(self) -> Description:
        return BACKENDS[self.backend](self.settings)

    @property
    def is_containerless(self) -> bool:
        """Whether code runs outside any container of Mayrun's, with no image and no cgroup."""
        return BACKENDS[self.backend].isolation is not Isolation.CONTAINER

    @property
    def unkept(self) -> dict[str, str]:
        """The guarantees that its backend cannot give, whether or not the backend says so."""
        points = ("contained", "bound") if self.is_containerless else ()
        unsaid = dict.fromkeys(points, "The code runs outside Mayrun's containers and image.")
        return {**unsaid, **self.description.unkept}

    @property
    def has_no_walls(self) -> bool:
        return BACKENDS[self.backend].isolation is Isolation.NONE

    @property
    def keeps_state(self) -> bool:
        return BACKENDS[self.backend].keeps_state

    @property
    def runs_on(self) -> str:
        return self.description.runs_on if self.is_containerless else self.image

    @field_validator("network")
    @classmethod
    def _can_grant(cls, network: NetworkSettings | None, so_far: ValidationInfo) -> Any:
        if network and (so_far.data.get("backend") not in _GRANTING or so_far.data.get("runtime")):
            able = " or ".join(_GRANTING)
            raise PydanticCustomError(
                "network", f"Only the {able} backend grants hosts, and only with no `runtime`"
            )
        return network

    @model_validator(mode="after")
    def _fits_its_backend(self) -> Self:
        if problem := next(_backend_problems(self), None):
            raise PydanticCustomError("backend", problem)
        return self


def _backend_problems(profile: Profile) -> Iterator[str]:
    backend = profile.backend
    for name in _TABLES:
        if getattr(profile, name) and name != backend:
            yield f'{name}: This table needs `backend = "{name}"`'
    if profile.is_containerless:
        keys = {"image": profile.image != DEFAULT_IMAGE, "runtime": profile.runtime is not None}
        for cap in ("memory_mib", "cpus", "processes", "open_files", "temporary_mib"):
            keys[f"limits.{cap}"] = getattr(profile.limits, cap) != Limits.model_fields[cap].default
        for key in filter(keys.get, keys):
            yield f"{key}: The {backend} backend cannot apply it. Remove the key"
    if backend in _TABLES and not profile.settings:
        fields = _TABLES[backend].model_fields
        if needed := [f"`{key}`" for key, field in fields.items() if field.is_required()]:
            yield f"{backend}: Add this table, with {' and '.join(needed)}"
    if (seconds := BACKENDS[backend].max_timeout) and profile.limits.max_timeout > seconds:
        yield f"limits.max_timeout: {backend.capitalize()} allows {seconds} s a run"


DEFAULT_PROFILE = Profile()
BUILT_IN_PROFILES = (
    DEFAULT_PROFILE,
    *(Profile(name=name, backend=name) for name in BACKENDS if BACKENDS[name].has_built_in_profile),
)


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
    chosen = BACKENDS.get(str(table.get("backend")))
    if chosen and chosen.max_timeout and isinstance(limits := table.setdefault("limits", {}), dict):
        limits.setdefault("max_timeout", min(chosen.max_timeout, Limits().max_timeout))
    try:
        # As JSON, where strictness still lets a list be a tuple.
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
