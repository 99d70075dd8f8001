"""Turns whatever stops a sign-in into words for the form. Nobody gets in by a fault."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import OperationalError

from approvals.db import disk_full
from approvals.errors import Refusal, cannot_record
from console.sign_in.throttle import Throttled

logger = logging.getLogger(__name__)

NO_CACHE = (
    "Signing in is paused, because the console cannot reach Redis, where it counts attempts. "
    "Try again in a minute, and tell an admin if it goes on."
)


@dataclass
class Setback:
    message: str = ""
    status: int = 200


@contextmanager
def caught() -> Iterator[Setback]:
    setback = Setback()
    try:
        yield setback
    except Refusal as refusal:
        setback.message = str(refusal)
    except Throttled as throttled:
        setback.message, setback.status = str(throttled), 429
    except OperationalError as error:
        if not disk_full.current():
            raise
        setback.message, setback.status = cannot_record(error), 507
    except Exception as error:
        # The library is an extra, and is loaded only where Redis is used.
        redis = sys.modules.get("redis")
        if not (redis and isinstance(error, redis.RedisError)):
            raise
        logger.warning("Redis cannot be used (%s), so nobody can sign in.", type(error).__name__)
        setback.message, setback.status = NO_CACHE, 503
