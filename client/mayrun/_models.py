"""What a session sends to its console, and what the console says. Unknown fields are ignored."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mayrun._errors import MayrunError

Answer = TypeVar("Answer", bound=BaseModel)
StrPath = str | os.PathLike[str]
Paths = Iterable[StrPath] | StrPath

KEY_LENGTH = 200
RAN = ("finished", "timed_out", "out_of_memory", "stopped", "unknown")
# The status of a request that a reviewer answered with a question.
ASKED = "asked"
# The status of a result whose request has not ended yet, whatever it is waiting for.
PENDING = "pending"
STAGES = {
    "held": "Waiting for its turn",
    "pending": "Waiting for a reviewer",
    "queued": "Waiting for a sandbox",
    "running": "Running",
    "awaiting_release": "The code has run. Waiting for a reviewer to release its result",
}


def stage_of(status: str) -> str:
    """Of an open request. An approved one is about to be queued."""
    return STAGES.get(status, STAGES["queued"])


@dataclass(frozen=True)
class Settings:
    """The arguments of `Console.session`. Saved teams hold them, so none names a console."""

    title: str
    inputs: tuple[str, ...] = ()
    work_dir: str | None = None
    timeout: int | None = None
    profile: str = "default"
    on_behalf_of: str | None = None
    writable: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    confidential: tuple[str, ...] = ()
    key: str | None = None
    datasets: tuple[str, ...] = ()


def as_strings(paths: Paths) -> tuple[str, ...]:
    """A lone path counts as a list of one, not of its letters."""
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(os.fspath(path) for path in several)


@dataclass(frozen=True)
class Block:
    language: str
    code: str


@dataclass(frozen=True)
class Context:
    requester: str = ""
    task: str = ""
    explanation: str = ""


@dataclass(frozen=True)
class Call:
    """How one call of `run` finds its request again, and how long it waits for it."""

    # Names the request within its session.
    key: str | None = None
    # Seconds until the result is `pending`. With None, the call blocks.
    wait: float | None = None
    # With a key that the console does not know, join an uncollected request for the same code.
    # A model that is asked again after a crash gives its call a new id.
    joins: bool = False
    # `wait` then limits only the wait for people, and never that for a run.
    sees_runs_out: bool = False
    # Join this request of the session's, for a caller that no longer has its code.
    request_id: str = ""

    def __post_init__(self) -> None:
        check_key(self.key)
        if self.wait is not None and not (isinstance(self.wait, int | float) and self.wait >= 0):
            raise MayrunError(f"`wait` is a number of seconds, from 0 up, not {self.wait!r}.")


def check_key(key: str | None) -> None:
    is_text = isinstance(key, str) and 0 < len(key) <= KEY_LENGTH and key.isprintable()
    if key is not None and not is_text:
        raise MayrunError(
            f"A key is printable text of 1 to {KEY_LENGTH} characters, not {key!r:.300}."
        )


BLOCKING = Call()


class Entry(BaseModel):
    path: str
    kind: str
    executable: bool = False
    size: int = 0
    sha256: str = ""
    # Microseconds since 1970, or 0 if that is not known.
    modified: int = 0


class Change(Entry):
    change: str


class Changes(BaseModel):
    version: str
    changes: list[Change]


class Stored(BaseModel):
    """An upload's entries, and the workspace's version before and after it."""

    entries: list[Entry]
    previous: str
    version: str
    instructions: str = ""
    is_confidential: bool = False


class Report(BaseModel):
    id: str = ""
    page: str = ""
    status: str
    final: bool
    is_durable: bool = False
    digest: str | None = None
    seconds_left: float | None = None
    message: str = ""
    exit_code: int | None = None
    output: str = ""
    changes: list[Change] = []
    is_refused: bool = False
    is_overtaken: bool = False
    masked_names: dict[str, str] = {}
    workspace: str | None = None
    session_end: str = ""

    @property
    def has_run(self) -> bool:
        return self.status in (*RAN, "discarded")

    @property
    def is_approved(self) -> bool:
        """After a review. A request that was joined may have run already."""
        return not self.final or self.has_run


class Outstanding(BaseModel):
    id: str
    key: str | None
    page: str
    status: str
    is_ready: bool

    @property
    def is_open(self) -> bool:
        return self.status == "approved" or not self.is_ready


class Summary(BaseModel):
    key: str | None
    title: str
    page: str
    opened_at: datetime
    session_end: str
    requests: list[Outstanding]


class Summaries(BaseModel):
    sessions: list[Summary]
    after: str | None


class Limits(BaseModel):
    code_bytes: int
    file_bytes: int
    workspace_bytes: int
    files: int


class Opened(BaseModel):
    id: str
    page: str
    timeout: int
    limits: Limits
    problem: str
    workspace: str
    instructions: str = ""
    is_confidential: bool = False
    is_keyed: bool = False
    exclude: tuple[str, ...] = ()
    has_begun: bool = False
    session_end: str = ""

    @property
    def path(self) -> str:
        return f"/sessions/{self.id}"


def parsed(model: type[Answer], answer: Any) -> Answer:
    try:
        return model.model_validate(answer)
    except ValidationError:
        raise MayrunError("The console's answer could not be read.") from None
