"""Limits on guessing. They are counted in the cache, which all processes share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from allauth.core.internal import ratelimit
from django.http import HttpRequest

from approvals.models import User
from approvals.text import fold_name


@dataclass(frozen=True)
class Limit:
    name: str
    attempts: int
    seconds: int = 5 * 60
    advice: str = "Try again in 5 minutes."


FROM_AN_ADDRESS = Limit("address", 100)
FOR_A_NAME_FROM_AN_ADDRESS = Limit("name-and-address", 10)
FOR_A_NAME = Limit("name", 50)
CODES = Limit("codes", 5)
CODES_A_DAY = Limit(
    "codes-a-day", 30, 24 * 3600, "Try again in a day, or have an admin reset two-step sign-in."
)
PROVIDER_CALLS = Limit("provider", 1000)


class Throttled(Exception):
    pass


@contextmanager
def guess_at_password(http: HttpRequest, name: str) -> Iterator[None]:
    address, name = _address(http), fold_name(name)
    # In this order, one address alone cannot use up an account's attempts.
    keys = {
        FROM_AN_ADDRESS: address,
        FOR_A_NAME_FROM_AN_ADDRESS: f"{address} {name}",
        FOR_A_NAME: name,
    }
    with _guess(http, keys):
        yield


@contextmanager
def guess_at_code(http: HttpRequest, user: User) -> Iterator[None]:
    # A reset raises `sign_outs`, and so starts the count afresh.
    account = f"{user.id} {user.sign_outs}"
    with _guess(http, {FROM_AN_ADDRESS: _address(http), CODES: account, CODES_A_DAY: account}):
        yield


def count_provider_call(http: HttpRequest) -> None:
    _count(http, PROVIDER_CALLS, _address(http))


@contextmanager
def _guess(http: HttpRequest, keys: dict[Limit, str]) -> Iterator[None]:
    """Counted first, or guesses made at once would all pass. One that raises stays counted."""
    counted = [_count(http, limit, key) for limit, key in keys.items()]
    yield
    for usage in counted:
        usage.rollback()


def _count(http: HttpRequest, limit: Limit, key: str) -> Any:
    rates = {limit.name: f"{limit.attempts}/{limit.seconds}s/key"}
    usage = ratelimit.consume(
        http, app="sign-in", action=limit.name, config=rates, key=key, limit_get=True
    )
    if usage is None:
        raise Throttled(f"Too many attempts. {limit.advice}")
    return usage


def _address(http: HttpRequest) -> str:
    # uvicorn has applied X-Forwarded-For if a trusted proxy sent it. IPv6 counts by its /64.
    return str(ratelimit.truncate_ip(http.META.get("REMOTE_ADDR", "")))
