"""Turns whatever stops a sign-in into words for the form. Nobody gets in by a fault."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import OperationalError

from approvals.db import disk_full
from approvals.errors import Refusal, TooFast, cannot_record

logger = logging.getLogger(__name__)

NO_CACHE = (
    "Signing in is paused, because the console cannot reach Redis, where it counts attempts. "
    "Try again in a minute, and tell an admin if it goes on."
)


@dataclass
class SignInError:
    """Its message stays empty if nothing goes wrong."""

    message: str = ""
    status: int = 200


@contextmanager
def caught() -> Iterator[SignInError]:
    error = SignInError()
    try:
        yield error
    except Refusal as refusal:
        error.message, error.status = str(refusal), 429 if isinstance(refusal, TooFast) else 200
    except OperationalError as cause:
        if not disk_full.current():
            raise
        error.message, error.status = cannot_record(cause), 507
    except Exception as cause:
        # The library is an extra, and is loaded only where Redis is used.
        redis = sys.modules.get("redis")
        if not (redis and isinstance(cause, redis.RedisError)):
            raise
        logger.warning("Redis cannot be used (%s), so nobody can sign in.", type(cause).__name__)
        error.message, error.status = NO_CACHE, 503
