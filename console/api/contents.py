"""Bytes for a file operation to write, where they are not text or are too many for a request."""

from typing import IO, cast
from uuid import UUID

from ninja import Router

from approvals.actions import file_operations
from console.api.auth import AgentToken, AuthenticatedRequest, own_session
from console.api.openapi import BYTES, FOUND, WITH_A_BODY, described
from console.api.schemas import ContentOut

router = Router(auth=AgentToken(), tags=["agents"])

_FAULTS = (*WITH_A_BODY, *FOUND, "session_ended", "storage_full")


@router.post(
    "/sessions/{uuid:session_id}/contents",
    response=ContentOut,
    summary="Send a file's content",
    openapi_extra=described("Its hash.", *_FAULTS, takes={"application/octet-stream": BYTES}),
)
def send_content(request: AuthenticatedRequest, session_id: UUID) -> ContentOut:
    """The workspace does not change until a `write` operation names the hash."""
    session = own_session(request, session_id)
    sha256, size = file_operations.take_content(session, cast(IO[bytes], request))
    return ContentOut(sha256=sha256, size=size)
