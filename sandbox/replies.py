"""What a supervisor may say, each field bounded."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from sandbox.channel import Violation
from sandbox.manifest import MAX_TIME, Kind

Count = Annotated[int, Field(ge=0, lt=2**63)]
ShortText = Annotated[str, Field(max_length=100)]
# Code can give a file any time at all, and that is no reason to lose the file.
Time = Annotated[int, Field(ge=0), AfterValidator(lambda time: min(time, MAX_TIME))]


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    @classmethod
    def parse(cls, payload: bytes) -> Self:
        try:
            return cls.model_validate_json(payload)
        except ValidationError as error:
            raise Violation(f"a malformed {cls.__name__}") from error


class Ready(Reply):
    packages: tuple[Annotated[str, Field(max_length=300)], ...]


class Gap(Reply):
    size: Count


_Row = Annotated[tuple[Annotated[str, Field(max_length=200)], ...], Field(max_length=40)]
_Rows = Annotated[tuple[_Row, ...], Field(max_length=70)]


class ShownTable(Reply):
    head: _Rows
    body: _Rows


class Cell(Reply):
    """What became of an ipykernel in a run."""

    alive: bool
    left_early: bool
    tables: Annotated[tuple[ShownTable, ...], Field(max_length=20)]


class Ended(Reply):
    ending: Literal["finished", "timed_out", "stopped"]
    exit_code: Annotated[int, Field(ge=0, le=255)] | None
    oom_killed: bool
    forks_refused: bool
    cell: Cell | None = None


class Listing(Reply):
    """One file or folder."""

    path: str
    kind: Kind
    executable: bool = False
    size: Count = 0
    sha256: Annotated[str, Field(pattern="^([0-9a-f]{64})?$")] = ""
    modified: Time = 0


class Gone(Reply):
    path: str


class Refusal(Reply):
    limit: Literal["name", "files", "file_size", "workspace_size"]
    path: ShortText = ""


class Sample(Reply):
    count: Count
    examples: Annotated[tuple[ShortText, ...], Field(max_length=5)]


class Listed(Reply):
    refusal: Refusal | None
    removed: Sample
    dropped: Sample
    reusable: bool
