"""Django reads a whole body before any view sees it, so the cap has to sit in front of Django."""

import re
from uuid import UUID

from asgiref.typing import ASGI3Application, ASGIReceiveCallable, ASGISendCallable, HTTPScope
from channels.db import database_sync_to_async
from django.conf import settings

from approvals.models import ProfileVersion, Session, Token
from console.api.auth import secret_in
from console.api.problems import DATABASE_FAULTS, database_failed, problem, send_raw
from sandbox.profiles import MIB

_UPLOAD = re.compile(
    r"/api/v1/sessions/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})/(?:inputs|contents)"
)
# For a file and for a folder: tar's headers, a long name and padding.
_ARCHIVE_BYTES_A_FILE = 2 * 4096


class BodyLimit:
    def __init__(self, application: ASGI3Application) -> None:
        self._application = application

    async def __call__(
        self, scope: HTTPScope, receive: ASGIReceiveCallable, send: ASGISendCallable
    ) -> None:
        headers = dict(scope["headers"])
        if b"transfer-encoding" in headers:
            await send_raw(problem("length_required", "Send the body with a Content-Length."), send)
            return
        # The server has checked that it is a number, and holds the body to it.
        size = int(headers.get(b"content-length", 0))
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        path = scope["path"].removeprefix(settings.MAYRUN_PUBLIC_PATH)
        if size > limit and (upload := _UPLOAD.fullmatch(path)):
            try:
                limit = await _upload_limit(UUID(upload[1]), headers) or limit
            except DATABASE_FAULTS as error:
                await send_raw(database_failed(error), send)
                return
        if size > limit:
            message = f"The body is {size:,} bytes. The limit is {limit:,}."
            await send_raw(problem("too_large", message), send)
        else:
            await self._application(scope, receive, send)


@database_sync_to_async
def _upload_limit(session_id: UUID, headers: dict[bytes, bytes]) -> int | None:
    token = Token.holding(secret_in(headers))
    session = token and Session.objects.filter(id=session_id, token=token, ended_at=None).first()
    if not session:
        return None
    limits = ProfileVersion.current(session.profile_name).profile.limits
    return limits.workspace_mib * MIB + limits.files * _ARCHIVE_BYTES_A_FILE
