from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field, model_validator

from approvals import limits
from approvals.actions.uploads import Taken
from approvals.attributions import nameless
from approvals.models import ProfileVersion, Request, Session, Snapshot, Status
from approvals.queries import answers, history, outstanding
from approvals.queries.instructions import instructions_for
from approvals.queries.readiness import readiness
from console.http.public_path import page_path
from sandbox.manifest import Change, ChangeKind, Entry, Kind, Manifest
from sandbox.profiles import MIB

Key = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9_-]{8,64}$",
        description="Made by the client. A repeated call with the same key has no second effect.",
    ),
]

Name = Annotated[
    str, Field(min_length=1, max_length=limits.KEY_LENGTH, pattern=r"^[^\x00-\x1f\x7f]*$")
]

Glob = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]

Version = Annotated[str, Field(description="Names the session's workspace at one moment.")]

Instructions = Annotated[
    str, Field(description="For the model: its files, packages and rules, in a few lines.")
]

# Inside `limits.AGENT_GRACE`, so that an agent counts as waiting throughout.
Wait = Annotated[
    float, Field(ge=0, le=4, description="Seconds to wait for a `final` answer once it is queued.")
]

_SHORT = f"Up to {limits.TITLE_LENGTH} characters."
_LONG = f"Up to {limits.CONTEXT_LENGTH:,} characters."


class Incoming(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewSession(Incoming):
    key: Name = Field(description="The same key gives this token the same session again.")
    keyed: bool = Field(
        False,
        description="It outlives your process: its requests are durable, and any process with "
        "this token and key can rejoin it.",
    )
    exclude: list[Glob] = Field(
        [],
        description="What you keep from going up. A keyed session remembers these, and tells "
        f"every process that rejoins it. Up to {limits.EXCLUDED_GLOBS:,}.",
    )
    series: Name | None = Field(
        None,
        description="For an MCP server: names keyed sessions that follow one another. One that "
        "has ended, with every result collected, gives its key to a new one. After a cap or a "
        "reviewer has ended one, the series has no new session until a reviewer lets it go on.",
    )
    title: str = Field(description=f"What reviewers see first. {_SHORT}")
    profile: str = Field("default", description="A sandbox profile that the team may use.")
    timeout: int | None = Field(None, description="Seconds a run: 60, or up to the profile's cap.")
    on_behalf_of: str = Field("", description=f"Whom the agent says it works for. {_SHORT}")
    work_dir: bool | None = Field(
        None,
        description="Whether you write runs' files into a folder of the user's. Unless it is "
        "false, a file that tools there would run or obey is held for a person.",
    )
    writable: list[str] = Field(
        [],
        description="Names or globs of uploads that the task is meant to change. "
        f"Up to {limits.GLOBS}.",
    )
    confidential: list[str] = Field(
        [],
        description="Names or globs of uploads that are confidential. With any, every result of "
        f"the session waits for a person. Up to {limits.GLOBS}.",
    )
    datasets: list[Name] = Field(
        [],
        description="Names of datasets that the team may read. Code finds each at "
        f"`datasets/NAME/`, read-only. Up to {limits.DATASETS_A_SESSION}.",
    )


class BlockIn(Incoming):
    language: str = Field(
        description="`python`, `sh` or `bash`. A file operation has `file`, and then `text`."
    )
    code: str


class RequestSought(Incoming):
    key: Name | None = Field(
        None,
        description="The same key gives this session the same request again. "
        "It is needed unless `join` is true.",
    )
    blocks: list[BlockIn] = Field(description="They run in order, and stop at the first failure.")
    join: bool = Field(
        False,
        description="Unless the key is known, take a durable request for the same code whose "
        "result nobody has collected. If there is none, the new one is durable.",
    )

    @model_validator(mode="after")
    def _is_safe_to_repeat(self) -> Self:
        if not (self.key or self.join):
            raise ValueError("give a `key`, or set `join`")
        return self

    @property
    def code(self) -> list[tuple[str, str]]:
        return [(block.language, block.code) for block in self.blocks]


class NewRequest(RequestSought):
    durable: bool = Field(
        False,
        description="You may go away and come back for it. In a keyed session it always is.",
    )
    run: bool = Field(
        False,
        description="If it is new and needs no person, run it at once. If the answer is "
        "`approved`, or it is approved later, call `run` with its `id` as the key.",
    )
    wait: Wait = 0
    requester: str = Field("", description=f"The agent that wrote the code. {_SHORT}")
    task: str = Field("", description=f"What it was asked to do. {_LONG}")
    explanation: str = Field(
        "",
        description="What it said about the code. In the first request since one was `asked`, "
        f"this is also the reply to the question. {_LONG}",
    )


class Reply(Incoming):
    text: str = Field(description=f"The model's answer to the reviewer's question. {_LONG}")


class RunCall(Incoming):
    key: Key
    digest: str = Field(description="That of the request once it is `approved`.")
    wait: Wait = 0


class UndoCall(Incoming):
    key: Key


class LimitsOut(BaseModel):
    code_bytes: int
    file_bytes: int
    workspace_bytes: int
    files: int


class SessionOut(BaseModel):
    id: UUID
    page: str = Field(description="The path of its timeline, after the console's URL.")
    timeout: int
    limits: LimitsOut
    workspace: Version
    problem: str = Field(description="Why no code can run just now, or empty.")
    instructions: Instructions
    is_confidential: bool
    datasets: dict[str, str] = Field(description="The version of each, by its name.")
    is_keyed: bool
    exclude: list[str] = Field(description="What its processes have kept from going up.")
    has_begun: bool = Field(description="Whether it is too late to `PUT` its first inputs.")
    session_end: str = Field(description="Why it has ended, or empty.")

    @classmethod
    def of(cls, session: Session) -> Self:
        profile = ProfileVersion.current(session.profile_name).profile
        return cls(
            id=session.id,
            page=page_path("session", session.id),
            timeout=session.timeout,
            limits=LimitsOut(
                code_bytes=limits.CODE_BYTES,
                file_bytes=profile.limits.file_mib * MIB,
                workspace_bytes=profile.limits.workspace_mib * MIB,
                files=profile.limits.files,
            ),
            workspace=str(session.workspace_id),
            problem=readiness(
                session.team_id, session.profile_name, with_datasets=bool(session.datasets)
            ).problem,
            instructions=instructions_for(session),
            is_confidential=session.is_confidential,
            datasets={each.name: each.version for each in session.pinned},
            is_keyed=session.is_keyed,
            exclude=session.exclude,
            has_begun=session.has_begun,
            session_end=nameless(session.end_reason),
        )


class OutstandingOut(BaseModel):
    id: UUID
    key: str | None
    page: str
    status: Status
    is_ready: bool = Field(description="Whether it is approved or final, and so waits for you.")


class SessionSummary(BaseModel):
    id: UUID
    key: str | None = Field(description="Null unless it is keyed.")
    title: str
    page: str
    opened_at: datetime
    session_end: str = Field(description="Why it has ended, or empty.")
    requests: list[OutstandingOut] = Field(
        description="Those that are open, or durable and not collected. The oldest comes first."
    )

    @classmethod
    def of(cls, session: Session, requests: Iterable[Request]) -> Self:
        return cls(
            id=session.id,
            key=session.key if session.is_keyed else None,
            title=session.title,
            page=page_path("session", session.id),
            opened_at=session.opened_at,
            session_end=nameless(session.end_reason),
            requests=[
                OutstandingOut(
                    id=each.id,
                    key=each.key if each.is_durable else None,
                    page=page_path("request", each.id),
                    status=Status(each.status),
                    is_ready=each.is_ready,
                )
                for each in requests
            ],
        )


class SessionsOut(BaseModel):
    sessions: list[SessionSummary]
    after: UUID | None = Field(description="Send it back for the next page. Null on the last.")


class InputsOut(BaseModel):
    entries: list[Entry] = Field(description="What was sent.")
    previous: Version
    version: Version
    instructions: Instructions
    is_confidential: bool

    @classmethod
    def of(cls, taken: Taken, session: Session) -> Self:
        return cls(
            entries=list(taken.files.entries),
            previous=str(taken.previous),
            version=str(taken.version),
            instructions=instructions_for(session),
            is_confidential=session.is_confidential,
        )


class ContentOut(BaseModel):
    sha256: str
    size: int


class ChangeOut(BaseModel):
    change: ChangeKind
    path: str
    kind: Kind
    executable: bool
    size: int
    sha256: str
    modified: int = Field(description="In microseconds since 1970, or 0 if it is not known.")

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(change=change.kind, **vars(change.entry))


class WorkspaceOut(BaseModel):
    version: Version
    changes: list[ChangeOut] = Field(description="Deletions come first, deepest first.")

    @classmethod
    def of(cls, now: Snapshot, before: Manifest) -> Self:
        changes = map(ChangeOut.of, now.manifest.changes_since(before))
        return cls(version=str(now.id), changes=list(changes))


class RequestOut(BaseModel):
    id: UUID
    page: str = Field(description="The path of its page, after the console's URL.")
    status: Status
    final: bool = Field(description="Whether its status will never change again.")
    is_durable: bool = Field(description="Whether it waits for you to come back and collect it.")
    digest: str | None = Field(description="What an approval covers. Send it back to run.")
    seconds_left: float | None = Field(description="Until it expires, or its approval lapses.")
    message: str = Field(
        description="For the model: why it did not run or was not kept, a question, or a note."
    )
    exit_code: int | None = None
    output: str = Field(default="", description="The head and tail of what it printed, masked.")
    changes: list[ChangeOut] = Field(default=[], description="What the run did, if that was kept.")
    is_refused: bool = Field(
        default=False, description="Whether the user's folder could not take those changes."
    )
    is_overtaken: bool = Field(
        default=False, description="Whether later code has run while nobody collected this result."
    )
    masked_names: dict[str, str] = Field(
        default={}, description="By path in `changes`, what to tell a model in place of it."
    )
    workspace: Version
    session_end: str = Field(description="Why the session has ended, or empty.")

    @classmethod
    def of(cls, request: Request) -> Self:
        is_timed = request.needs_a_person or request.status == Status.APPROVED
        deadline = request.deadline if is_timed else None
        answer = answers.answer_of(request)
        out = cls(
            id=request.id,
            page=page_path("request", request.id),
            status=Status(request.status),
            final=not request.is_open,
            is_durable=request.is_durable,
            digest=request.verdict.digest if request.verdict else None,
            seconds_left=(deadline - timezone.now()).total_seconds() if deadline else None,
            message=answer.message if answer else answers.message_for(request),
            workspace=str(request.session.workspace_id),
            session_end=nameless(request.session.end_reason),
        )
        if answer:
            out.exit_code, out.output = answer.exit_code, answer.output
            out.changes = list(map(ChangeOut.of, request.execution.kept_changes))
            out.masked_names = answer.names
            out.is_overtaken = outstanding.is_overtaken(request)
            if request.is_durable and out.changes:
                reversal = history.reversals(request.session).get(str(request.id))
                out.is_refused = reversal is not None and reversal.fate is history.Fate.REFUSED
        return out


class Problem(BaseModel):
    error: str = Field(description="A code for programs.")
    message: str = Field(description="The cause and the next step, for a person or a model.")
