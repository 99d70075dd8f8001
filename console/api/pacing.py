"""How an agent's calls meet the rate limit, so that being over it never costs an approval."""

from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, ValidationError

from approvals.errors import TooFast
from approvals.models import Request, Session, Token
from approvals.models.status import OPEN
from console.api import rate
from console.api.schemas import Key


class _Keyed(BaseModel):
    key: Key


def uncounted(http: HttpRequest, token: Token) -> None:
    """For calls that give work up."""


def by_request(http: HttpRequest, token: Token) -> None:
    assert http.resolver_match
    request_id = http.resolver_match.kwargs["request_id"]
    rate.admit(token, lambda: _status(Request.objects.filter(id=request_id), token))


def unless_up_to_date(http: HttpRequest, token: Token) -> None:
    """An idle agent keeps asking whether a reviewer has undone a run. A no costs it nothing."""
    assert http.resolver_match
    session = Session.with_token(http.resolver_match.kwargs["session_id"])
    is_own = session and session.token_id == token.id
    if not (session and is_own and http.GET.get("since") == str(session.workspace_id)):
        rate.admit(token, lambda: None)


def unless_repeated(http: HttpRequest, token: Token) -> None:
    """An agent that lost a submit's answer needs the id, to use the request or withdraw it."""
    try:
        rate.admit(token, lambda: None)
    except TooFast:
        if _status(_submitted_before(http), token) not in OPEN:
            raise


def _submitted_before(http: HttpRequest) -> QuerySet[Request]:
    assert http.resolver_match
    try:
        key = _Keyed.model_validate_json(http.body).key
    except ValidationError:
        return Request.objects.none()
    return Request.objects.filter(session_id=http.resolver_match.kwargs["session_id"], key=key)


def _status(requests: QuerySet[Request], token: Token) -> str | None:
    return requests.filter(session__token=token).values_list("status", flat=True).first()
