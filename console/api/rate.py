"""Counts each token's calls in the cache, minute by minute. With no cache, every call passes."""

import functools
import logging
import math
from collections.abc import Callable
from time import monotonic, time

from django.core.cache import BaseCache, caches

from approvals.errors import TooFast
from approvals.models import Status, Token
from approvals.models.status import WAITING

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
