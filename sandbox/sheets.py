"""Has a throwaway sandbox read a workbook or a Parquet file. Its answer is trusted no further
than the file: it is capped, checked, and holds no sentence for a page."""

import threading
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePosixPath
from typing import IO, Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sandbox.backends.base import Backend
from sandbox.blocks import Block, Language
from sandbox.bootstrap import source_of
from sandbox.jobs import Ending, FileStore, Job, Outcome
from sandbox.manifest import Entry, Manifest
from sandbox.profiles import MIB, Profile

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".parquet")
FILE_BYTES = 256 * MIB
SECONDS = 30
SHEETS = 30
# With the header, and any title above it.
ROWS = 31
COLUMNS = 50
CELL_LENGTH = 2_000
NAME_LENGTH = 100
LENGTH = 300_000
ANSWER_BYTES = 2 * MIB

# Never the file's own name, which could be that of a module.
_PATH = "table"
_Count = Annotated[int, Field(ge=0, le=2**53)]
_Cell = Annotated[str, Field(max_length=CELL_LENGTH)]


class Problem(StrEnum):
    DAMAGED = "damaged"
    ENCRYPTED = "encrypted"
    TOO_LARGE = "too_large"
    TOO_SLOW = "too_slow"
    NEEDS_OPENPYXL = "needs_openpyxl"
    NEEDS_XLRD = "needs_xlrd"
    NEEDS_PYARROW = "needs_pyarrow"
    NO_ANSWER = "no_answer"


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Sheet(_Strict):
    name: Annotated[str, Field(max_length=NAME_LENGTH)]
    is_hidden: bool
    # The first that are not empty.
    rows: Annotated[list[Annotated[list[_Cell], Field(max_length=COLUMNS)]], Field(max_length=ROWS)]
    # None if there are more, but too many to count.
    more_rows: _Count | None
    more_columns: _Count


class Reading(_Strict):
    sheets: Annotated[list[Sheet], Field(max_length=SHEETS)] = []
    more_sheets: _Count = 0
    has_macros: bool = False
    problem: Problem | None = None


@dataclass(frozen=True)
class _ReadOnly:
    files: FileStore

    def open(self, sha256: str) -> IO[bytes]:
        return self.files.open(sha256)

    def save(self, chunks: Iterable[bytes]) -> str:
        raise OSError("a preview keeps no files")


def is_read_here(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in SUFFIXES


def read(
    backend: Backend,
    profile: Profile,
    image_id: str,
    entry: Entry,
    files: FileStore,
    stop: threading.Event,
) -> Reading:
    """Raises SandboxUnavailable if no sandbox starts."""
    lower = {"cpus": min(1.0, profile.limits.cpus), "output_mib": 2 * ANSWER_BYTES // MIB}
    profile = profile.model_copy(update={"limits": profile.limits.model_copy(update=lower)})
    with closing(backend.start(profile, image_id, "preview")) as sandbox:
        return reading_in(sandbox.run(job_for(entry), _ReadOnly(files), stop=stop))


def job_for(entry: Entry) -> Job:
    caps = {"sheets": SHEETS, "rows": ROWS, "columns": COLUMNS, "length": LENGTH}
    caps |= {"cell_length": CELL_LENGTH, "name_length": NAME_LENGTH}
    code = f"{source_of('sheets')}\nreport({_PATH!r}, **{caps!r})\n"
    manifest = Manifest.of([Entry(_PATH, size=entry.size, sha256=entry.sha256)])
    return Job((Block(Language.PYTHON, code),), manifest, SECONDS, importable=frozenset())


def reading_in(outcome: Outcome) -> Reading:
    if outcome.ending is Ending.OUT_OF_MEMORY:
        return Reading(problem=Problem.TOO_LARGE)
    if outcome.ending is Ending.TIMED_OUT:
        return Reading(problem=Problem.TOO_SLOW)
    answer = outcome.output.rstrip().rpartition(b"\n")[2]
    if outcome.exit_code != 0 or len(answer) > ANSWER_BYTES:
        return Reading(problem=Problem.NO_ANSWER)
    try:
        return Reading.model_validate_json(answer)
    except ValidationError:
        return Reading(problem=Problem.NO_ANSWER)
