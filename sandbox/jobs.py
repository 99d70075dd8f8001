"""What goes into a sandbox, and what comes out."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum
from typing import IO, Protocol, runtime_checkable

from sandbox.blocks import Block
from sandbox.manifest import Manifest
from sandbox.network.traffic import Traffic


class SandboxUnavailable(Exception):
    """No sandbox can be had, and no code ran. The message gives the cause and the next step."""


class ImageMissing(SandboxUnavailable):
    pass


class FileStore(Protocol):
    """File contents by SHA-256."""

    def open(self, sha256: str) -> IO[bytes]: ...

    def save(self, chunks: Iterable[bytes]) -> str:
        """Store the bytes durably and return their SHA-256."""


@runtime_checkable
class SavesTogether(Protocol):
    def together(self) -> AbstractContextManager[object]:
        """What is saved inside is durable only at the end, which is quicker for many files."""


@dataclass(frozen=True)
class Image:
    id: str
    packages: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    blocks: tuple[Block, ...]
    manifest: Manifest
    timeout: int
    # Hashes of the workspace modules that Python may import or run; None lets all of them load.
    importable: frozenset[str] | None = None
    # `all_as_python(blocks)`, if the caller has worked it out.
    translation: tuple[Block, ...] | None = None


class Ending(StrEnum):
    FINISHED = "finished"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    STOPPED = "stopped"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Table:
    """Rows of plain text."""

    head: tuple[tuple[str, ...], ...]
    body: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class CellResult:
    """What a run in a Jupyter kernel has besides its output."""

    keeps_state: bool
    # Whether every statement was reached. `sys.exit(0)` succeeds without that.
    is_complete: bool
    tables: tuple[Table, ...] = ()


@dataclass(frozen=True)
class Opened:
    """The files that a run began with and opened, by their paths then. Nobody has checked them."""

    paths: frozenset[str]
    # If not, there may be others.
    is_complete: bool


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    exit_code: int | None
    # Both streams, merged. Past the profile's cap: the head and the tail, with the cut marked.
    output: bytes
    # None when the workspace could not be collected whole; the job's manifest then stands.
    manifest: Manifest | None
    # Sentences for the model and the reviewer, such as "Timed out after 60 s."
    notices: tuple[str, ...] = ()
    # Only a run that was granted hosts has any.
    traffic: Traffic | None = None
    cell: CellResult | None = None
    # None if that is not known.
    opened: Opened | None = None
