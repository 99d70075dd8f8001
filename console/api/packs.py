"""An auditor's token asks for an evidence pack, polls it, and downloads it."""

from datetime import datetime
from typing import Self
from uuid import UUID

from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import BaseModel, ConfigDict, Field

from approvals.actions import stored_packs
from approvals.models import Task
from console.api.auditors import Filters
from console.api.auth import AuditorToken, AuthenticatedRequest
from console.api.openapi import BYTES, FOUND, WITH_A_BODY, described
from console.http.downloads import download
from console.pages.audit_filters import RequestFilters
from console.pages.packs import PackView

router = Router(auth=AuditorToken(), tags=["auditors"])


class PackIn(Filters):
    # A misspelt filter must not widen the pack.
    model_config = ConfigDict(extra="forbid")


class PackOut(BaseModel):
    id: UUID
    status: str = Field(
        description="`waiting`, `running`, `done`, `failed`, `cancelled` or `deleted`."
    )
    final: bool = Field(description="Whether to stop polling. Only `done` has a file.")
    progress: str = Field(description="While it runs, such as `400 of 900 requests`.")
    problem: str = Field(description="Why it failed or was deleted.")
    hints: list[str] = Field(description="How the search was read, and what it cannot find.")
    proves: list[str]
    does_not_prove: list[str]
    requests: int | None = Field(description="How many it holds.")
    size: int | None = Field(description="Of the file, in bytes.")
    sha256: str | None
    public_key: str | None = Field(description="The key that signed it. Confirm it another way.")
    kept_until: datetime | None

    @classmethod
    def of(cls, task: Task) -> Self:
        pack = PackView(task)
        made = task.result if pack.kept_until else {}
        is_counting = task.is_open and task.total
        return cls(
            id=task.id,
            status=task.state,
            final=not task.is_open,
            progress=f"{task.done:,} of {task.total:,} {task.subject}" if is_counting else "",
            problem=task.problem,
            hints=task.asked.get("hints", []),
            proves=pack.proves,
            does_not_prove=pack.does_not_prove,
            requests=made.get("requests"),
            size=made.get("bytes"),
            sha256=made.get("sha256"),
            public_key=pack.key_event.fields["data"]["key"] if pack.key_event else None,
            kept_until=pack.kept_until,
        )


class PacksOut(BaseModel):
    packs: list[PackOut]


@router.post(
    "/packs",
    response=PackOut,
    summary="Ask for an evidence pack",
    openapi_extra=described("The pack, not yet made.", *WITH_A_BODY, "conflict", "too_fast"),
)
def make_pack(request: AuthenticatedRequest, body: PackIn) -> PackOut:
    """Of the team's requests that match. Days are UTC. While it is made, a repeat finds it."""
    search = RequestFilters(body.model_dump(), [request.auth.team]).search()
    return PackOut.of(stored_packs.ask(search, request.auth))


@router.get(
    "/packs",
    response=PacksOut,
    summary="List the token's packs",
    openapi_extra=described("Those that are being made or are ready, oldest first.", "too_fast"),
)
def list_packs(request: AuthenticatedRequest) -> PacksOut:
    kept = Task.of(request.auth).filter(state__in=Task.KEPT).order_by("asked_at")
    return PacksOut(packs=[PackOut.of(task) for task in kept])


@router.get(
    "/packs/{uuid:task_id}",
    response=PackOut,
    summary="Poll a pack",
    openapi_extra=described("The pack.", *FOUND),
)
def read_pack(request: AuthenticatedRequest, task_id: UUID) -> PackOut:
    return PackOut.of(_own(request, task_id))


@router.delete(
    "/packs/{uuid:task_id}",
    response=PackOut,
    summary="Cancel or delete a pack",
    openapi_extra=described("The pack.", *FOUND),
)
def delete_pack(request: AuthenticatedRequest, task_id: UUID) -> PackOut:
    stored_packs.discard(_own(request, task_id))
    return PackOut.of(_own(request, task_id))


@router.get(
    "/packs/{uuid:task_id}/file",
    summary="Download a pack",
    openapi_extra=described(
        "A ZIP file for `mayrun-verify`.",
        *FOUND,
        "conflict",
        content={"application/octet-stream": BYTES},
    ),
)
def download_pack(request: AuthenticatedRequest, task_id: UUID) -> StreamingHttpResponse:
    """Each download is recorded."""
    task = _own(request, task_id)
    chunks = stored_packs.download(task, request.auth)
    return download(chunks, PackView(task).file_name, task.result["bytes"])


def _own(request: AuthenticatedRequest, task_id: UUID) -> Task:
    return get_object_or_404(Task.of(request.auth), id=task_id)
