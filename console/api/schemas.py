from typing import Annotated, Self
from uuid import UUID

from django.urls import reverse
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from approvals import answers, limits
from approvals.models import Execution, ProfileVersion, Request, Session, Status
from approvals.readiness import readiness
from sandbox.manifest import ChangeKind, Entry, Kind
from sandbox.profiles import MIB

Key = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9_-]{8,64}$",
        description="Made by the client. A repeated call with the same key has no second effect.",
    ),
]


class Incoming(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewSession(Incoming):
    key: Key
    title: str
    profile: str = "default"
    timeout: int | None = None
    on_behalf_of: str = ""


class BlockIn(Incoming):
    language: str
    code: str


class NewRequest(Incoming):
    key: Key
    blocks: list[BlockIn]
    requester: str = ""
    task: str = ""
    explanation: str = ""


class RunCall(Incoming):
    key: Key
    digest: str


class LimitsOut(BaseModel):
    code_bytes: int
    file_bytes: int
    workspace_bytes: int
    files: int


class SessionOut(BaseModel):
    id: UUID
    page: str
    timeout: int
    limits: LimitsOut
    problem: str = Field(description="Why no code can run just now, or empty.")

    @classmethod
    def of(cls, session: Session) -> Self:
        profile = ProfileVersion.current(session.profile_name).profile
        return cls(
            id=session.id,
            page=reverse("session", args=[session.id]),
            timeout=session.timeout,
            limits=LimitsOut(
                code_bytes=limits.CODE_BYTES,
                file_bytes=profile.limits.file_mib * MIB,
                workspace_bytes=profile.limits.workspace_mib * MIB,
                files=profile.limits.files,
            ),
            problem=readiness(session.team_id, session.profile_name).problem,
        )


class InputsOut(BaseModel):
    entries: list[Entry]


class ChangeOut(BaseModel):
    change: ChangeKind
    path: str
    kind: Kind
    executable: bool
    size: int
    sha256: str


class RequestOut(BaseModel):
    id: UUID
    page: str
    status: Status
    final: bool
    digest: str | None = Field(description="What an approval covers. Send it back to run.")
    seconds_left: float | None = Field(description="Until it expires, or its approval lapses.")
    message: str = Field(description="For the model: why it did not run, or an approver's note.")
    exit_code: int | None = None
    output: str = ""
    changes: list[ChangeOut] = []
    session_end: str = Field(description="Why the session has ended, or empty.")

    @classmethod
    def of(cls, request: Request) -> Self:
        deadline = request.deadline if request.status in (Status.PENDING, Status.APPROVED) else None
        out = cls(
            id=request.id,
            page=reverse("request", args=[request.id]),
            status=Status(request.status),
            final=not request.is_open,
            digest=request.verdict.digest if request.verdict else None,
            seconds_left=(deadline - timezone.now()).total_seconds() if deadline else None,
            message=answers.message_for(request),
            session_end=request.session.end_reason,
        )
        if out.final and (execution := Execution.objects.filter(request=request).first()):
            out.exit_code = execution.exit_code
            out.output = answers.output_for(execution, after=out.message)
            out.changes = [
                ChangeOut(change=change.kind, **vars(change.entry)) for change in execution.changes
            ]
        return out


class Problem(BaseModel):
    error: str
    message: str
