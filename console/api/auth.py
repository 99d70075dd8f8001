"""Who is calling, and whether they may call just now."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from uuid import UUID

from django.db import OperationalError
from django.http import Http404, HttpRequest
from ninja.security import HttpBearer

from approvals.actions import tokens
from approvals.errors import Forbidden
from approvals.models import Request, Session, Token
from console.api import rate

Pace = Callable[[HttpRequest, Token], None]


def counted(http: HttpRequest, token: Token) -> None:
    rate.admit(token, lambda: None)


class _Bearer(HttpBearer):
    _role: Token.Role

    def __init__(self, pace: Pace = counted) -> None:
        super().__init__()
        self._pace = pace

    def authenticate(self, request: HttpRequest, token: str) -> Token:
        found = caller(token, self._role)
        self._pace(request, found)
        return found


# The names of these two are those of the OpenAPI security schemes.
class AgentToken(_Bearer):
    _role = Token.Role.AGENT
    openapi_description = "From `mayrun token create NAME`."


class AuditorToken(_Bearer):
    _role = Token.Role.AUDITOR
    openapi_description = "From `mayrun token create NAME --role auditor`."


class AuthenticatedRequest(HttpRequest):
    auth: Token


def caller(secret: str, role: Token.Role) -> Token:
    token = tokens.ensure_works(Token.issued_as(secret))
    # On a full disk, what only reads must still work.
    with suppress(OperationalError):
        tokens.note_use(token)
    if token.role != role:
        raise Forbidden(f"This needs an {role} token, not an {token.role} token.")
    return token


def secret_in(headers: Mapping[bytes, bytes]) -> str:
    """For callers that Django has not parsed."""
    scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    return secret if scheme.lower() == "bearer" else ""


def own_session(request: AuthenticatedRequest, session_id: UUID) -> Session:
    session = Session.with_token(session_id)
    if session is None or session.token_id != request.auth.id:
        raise Http404
    return session


def own_request(request: AuthenticatedRequest, request_id: UUID) -> Request:
    found = Request.whole(request_id)
    if found is None or found.session.token_id != request.auth.id:
        raise Http404
    return found
