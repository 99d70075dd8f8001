"""What the console says about a request. Fields that a newer console adds are ignored."""

from pydantic import BaseModel

RAN = ("finished", "timed_out", "out_of_memory", "stopped", "unknown")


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


class Report(BaseModel):
    id: str = ""
    page: str = ""
    status: str
    final: bool
    digest: str | None = None
    seconds_left: float | None = None
    message: str = ""
    exit_code: int | None = None
    output: str = ""
    changes: list[Change] = []
    workspace: str | None = None
    session_end: str = ""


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

    @property
    def path(self) -> str:
        return f"/sessions/{self.id}"
