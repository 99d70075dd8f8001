"""Counts each token's calls in the cache, minute by minute. With no cache, every call passes.

A route picks how its calls meet the limit, so that being over it never costs an approval.
"""

import functools
import logging
import math
from collections.abc import Callable
from time import monotonic, time

from django.core.cache import BaseCache, caches
from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, ValidationError

from approvals.errors import TooFast
from approvals.models import Request, Session, Status, Token
from approvals.models.status import OPEN, WAITING
from console.api.schemas import Name

logger = logging.getLogger(__name__)

# Well inside an approval's life, so that an agent that was turned away still hears of one in time.
WAITER_SECONDS = 10
# Each try at a dead cache can cost a timeout.
CACHE_REST_SECONDS = 5

_rests_until = 0.0


def admit(token: Token, stake: Callable[[], str | None]) -> None:
    """Count a call. `stake` gives the status of the request that it is about, if there is one."""
    minute, second = divmod(time(), 60)
    limit = token.allowance.calls_a_minute
    if _count(f"calls.{token.id}.{minute:.0f}") <= limit:
        return
    status, seconds = stake(), math.ceil(60 - second)
    if status in (Status.APPROVED, Status.QUEUED, Status.RUNNING):
        return
    if status in (Status.HELD, *WAITING):
        seconds = min(seconds, WAITER_SECONDS)
    raise TooFast(f"This token is at its limit of {limit:,} calls a minute.", seconds)


@functools.cache
def _cache() -> BaseCache:
    # Under ASGI, Django's own `cache` would connect to Redis anew for every call.
    return caches.create_connection("default")


def _count(key: str) -> int:
    global _rests_until
    if monotonic() < _rests_until:
        return 0
    cache = _cache()
    try:
        try:
            return cache.incr(key)
        except ValueError:
            return 1 if cache.add(key, 1, timeout=120) else cache.incr(key)
    except Exception as error:  # noqa: BLE001 (each cache backend has errors of its own)
        _rests_until = monotonic() + CACHE_REST_SECONDS
        logger.warning("The cache does not answer, so calls are not counted: %s", error)
        return 0


class _Keyed(BaseModel):
    key: Name


def uncounted(http: HttpRequest, token: Token) -> None:
    """For calls that give work up."""


def by_request(http: HttpRequest, token: Token) -> None:
    assert http.resolver_match
    request_id = http.resolver_match.kwargs["request_id"]
    admit(token, lambda: _status(Request.objects.filter(id=request_id), token))


def unless_up_to_date(http: HttpRequest, token: Token) -> None:
    """An idle agent keeps asking whether a reviewer has undone a run. A no costs it nothing."""
    assert http.resolver_match
    session = Session.with_token(http.resolver_match.kwargs["session_id"])
    is_own = session and session.token_id == token.id
    if not (session and is_own and http.GET.get("since") == str(session.workspace_id)):
        admit(token, lambda: None)


def unless_repeated(http: HttpRequest, token: Token) -> None:
    """An agent that lost a submit's answer needs the id, to use the request or withdraw it."""
    try:
        admit(token, lambda: None)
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
