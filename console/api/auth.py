from collections.abc import Mapping

from django.http import HttpRequest
from ninja.security import HttpBearer

from approvals.errors import Forbidden
from approvals.models import Token

BAD_TOKEN = "The token is missing, wrong or revoked. Make one with `mayrun token create NAME`."


class TokenAuth(HttpBearer):
    def __init__(self, role: Token.Role) -> None:
        super().__init__()
        self._role = role

    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        found = Token.holding(token)
        if found and found.role != self._role:
            raise Forbidden(f"This needs an {self._role} token, not an {found.role} token.")
        return found


class AuthenticatedRequest(HttpRequest):
    auth: Token


def token_in(headers: Mapping[bytes, bytes]) -> Token | None:
    """For callers that Django has not parsed."""
    scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    return Token.holding(secret) if scheme.lower() == "bearer" else None
