"""What the console says about a request. Fields that a newer console adds are ignored."""

from pydantic import BaseModel

RAN = ("finished", "timed_out", "out_of_memory", "stopped", "unknown")


class Change(BaseModel):
    change: str
    path: str
    kind: str
    executable: bool
    size: int
    sha256: str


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

    @property
    def path(self) -> str:
        return f"/sessions/{self.id}"
