"""Limits on guessing. They are counted in the cache, which all processes share."""

import hashlib
import ipaddress
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.core.cache import cache
from django.http import HttpRequest

from approvals.errors import TooFast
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


@contextmanager
def guess_at_password(http: HttpRequest, name: str) -> Iterator[None]:
    address, name = _address(http), fold_name(name)
    # In this order, one address alone cannot use up an account's attempts.
    keys = {
        FROM_AN_ADDRESS: address,
        FOR_A_NAME_FROM_AN_ADDRESS: f"{address} {name}",
        FOR_A_NAME: name,
    }
    with _guess(keys):
        yield


@contextmanager
def guess_at_code(http: HttpRequest, user: User) -> Iterator[None]:
    # A reset raises `sign_outs`, and so starts the count afresh.
    account = f"{user.id} {user.sign_outs}"
    with _guess({FROM_AN_ADDRESS: _address(http), CODES: account, CODES_A_DAY: account}):
        yield


def count_provider_call(http: HttpRequest) -> None:
    _count(PROVIDER_CALLS, _address(http))


@contextmanager
def _guess(keys: dict[Limit, str]) -> Iterator[None]:
    """Counted first, or guesses made at once would all pass. One that raises stays counted."""
    counted = {limit: _count(limit, key) for limit, key in keys.items()}
    yield
    for limit, moment in counted.items():
        with suppress(TooFast, ValueError), _attempts(limit, keys[limit]) as attempts:
            attempts.remove(moment)


def _count(limit: Limit, key: str) -> float:
    with _attempts(limit, key) as attempts:
        if len(attempts) >= limit.attempts:
            raise TooFast(f"Too many attempts. {limit.advice}", limit.seconds)
        attempts.append(time.time())
    return attempts[-1]


@contextmanager
def _attempts(limit: Limit, key: str) -> Iterator[list[float]]:
    """The times of those that still count, for one caller at a time to change."""
    entry = f"sign-in:{limit.name}:{hashlib.sha256(key.encode()).hexdigest()}"
    lock, give_up_at = f"{entry}:lock", time.monotonic() + 1
    # The lock expires, in case its process dies.
    while not cache.add(lock, True, timeout=10):
        if time.monotonic() > give_up_at:
            raise TooFast(f"Too many attempts. {limit.advice}", limit.seconds)
        time.sleep(0.01)
    try:
        attempts = [each for each in cache.get(entry, ()) if each > time.time() - limit.seconds]
        yield attempts
        cache.set(entry, attempts, limit.seconds)
    finally:
        cache.delete(lock)


def _address(http: HttpRequest) -> str:
    # uvicorn has applied X-Forwarded-For if a trusted proxy sent it. IPv6 counts by its /64.
    given: str = http.META.get("REMOTE_ADDR", "")
    try:
        address = ipaddress.IPv6Address(given)
    except ValueError:
        return given
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
