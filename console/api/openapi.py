"""The parts of the OpenAPI description that cannot be read from a route's signature."""

from collections import defaultdict
from typing import Any

from console.api.problems import ERRORS

INTRODUCTION = """\
Send `Authorization: Bearer TOKEN`. An agent opens a session, submits code, waits until the \
request is `approved` or `final`, runs it, and waits until it is `final`.

Every call is safe to repeat. After a dropped connection or a 502, 503 or 504, send the same \
call with the same `key`. After a 429, first wait for the seconds in `Retry-After`.

Within version 1, routes, fields and error codes are only added. Ignore fields that you do not \
know, and go by `final`, not by a list of statuses."""

BYTES = {"schema": {"type": "string", "format": "binary"}}
TEXT = {"schema": {"type": "string"}}
FOUND = ("not_found", "too_fast")
WITH_A_BODY = ("invalid", "length_required", "too_large")
_ALWAYS = ("bad_token", "token_expired", "forbidden", "unavailable", "cannot_record")
_RETRY_AFTER = {
    "description": "Seconds to wait before repeating the call.",
    "required": True,
    "schema": {"type": "integer", "minimum": 1},
}


def described(
    gives: str,
    *errors: str,
    status: int = 200,
    content: dict[str, Any] | None = None,
    takes: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """A route's `openapi_extra`: what it gives, and its errors besides those of every route."""
    by_status = defaultdict(list)
    for error in (*errors, *_ALWAYS):
        by_status[ERRORS[error][0]].append(error)
    responses = {status: {"description": gives} | ({"content": content} if content else {})}
    responses |= {each: _failure(each, by_status[each]) for each in sorted(by_status)}
    body = {"requestBody": {"required": True, "content": takes}} if takes else {}
    return {"responses": responses, **body}


def json_of(name: str) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}


def _failure(status: int, errors: list[str]) -> dict[str, Any]:
    meanings = "\n\n".join(f"`{error}`: {ERRORS[error][1]}" for error in errors)
    headers = {"headers": {"Retry-After": _RETRY_AFTER}} if status in (429, 503) else {}
    return {"description": meanings, "content": json_of("Problem"), **headers}
