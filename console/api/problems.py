"""Every error that the API gives, in one shape, whichever layer finds it."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from approvals.db import disk_full
from approvals.errors import OverLimit, Refusal, cannot_record
from console.http import refusals

logger = logging.getLogger(__name__)

DATABASE_FAULTS = (InterfaceError, OperationalError)

# By error code: its status, and what the reference says of it.
ERRORS = {
    "invalid": (400, "The message names what is wrong with the call."),
    "bad_token": (401, "The token is missing, wrong or revoked."),
    "token_expired": (401, "The token has expired, and its sessions have ended."),
    "forbidden": (403, "The token's role, or its team, may not do this."),
    "not_found": (404, "There is no such thing, or it is not this token's to see."),
    "wrong_method": (405, "The route does not take this method."),
    "conflict": (409, "The call does not fit what has happened so far."),
    "session_ended": (409, "The session has ended. The message says why."),
    "length_required": (411, "The body came without a `Content-Length`."),
    "too_large": (413, "The message names the limit."),
    "upgrade_required": (426, "The call was not a WebSocket handshake."),
    "too_fast": (429, "The token has used this minute's calls."),
    "too_many_open": (429, "The token has too many requests that wait for a person or a turn."),
    "storage_full": (429, "The token has no room for more files. Only an admin can make some."),
    "unavailable": (503, "The database is away or busy. Repeat the call."),
    "cannot_record": (507, "The console cannot write its record, so it runs nothing."),
}


def problem(error: str, message: str, retry_after: int | None = None) -> HttpResponse:
    response = JsonResponse({"error": error, "message": message}, status=ERRORS[error][0])
    if retry_after:
        response["Retry-After"] = retry_after
    if response.status_code == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def refused(refusal: Refusal) -> HttpResponse:
    retry_after = refusal.retry_after if isinstance(refusal, OverLimit) else None
    return problem(refusals.code_of(refusal), str(refusal), retry_after)


def not_found() -> HttpResponse:
    return problem("not_found", "This token has no such session, request or file.")


def unrecorded(error: Exception) -> HttpResponse:
    logger.error("The record could not be written", exc_info=error)
    return problem("cannot_record", cannot_record(error))


def database_failed(error: Exception) -> HttpResponse:
    """A full disk needs an admin. Anything else, such as a restart, passes by itself."""
    if disk_full.current():
        return unrecorded(error)
    # One line, since every agent asks again each second.
    logger.warning("The database did not answer: %s", str(error).partition("\n")[0])
    return problem("unavailable", "The console's database is away or busy.", retry_after=1)


async def send_raw(
    response: HttpResponse, send: Callable[[Any], Awaitable[None]], protocol: str = "http"
) -> None:
    """For an answer that does not go through Django."""
    headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
    status = response.status_code
    await send({"type": f"{protocol}.response.start", "status": status, "headers": headers})
    await send({"type": f"{protocol}.response.body", "body": response.content})


class UnroutedCalls(MiddlewareMixin):
    """A call that reaches no route would otherwise get a page."""

    def process_response(self, http: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if not http.path_info.startswith("/api/"):
            return response
        if response.status_code == 404 and not http.resolver_match:
            return problem("not_found", "There is no such route, or an id is malformed.")
        if response.status_code == 405:
            answer = problem("wrong_method", f"This route takes {response['Allow']}.")
            answer["Allow"] = response["Allow"]
            return answer
        return response
