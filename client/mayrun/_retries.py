"""When a call is tried again: after an outage, and after a 429."""

import asyncio
import logging
import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from mayrun._errors import Refused, Throttled, Unreachable

logger = logging.getLogger("mayrun")

# A limit that would hold a call for longer is a refusal, which the model can act on.
THROTTLE_PATIENCE = 3600


class Retries:
    """Paces the attempts during one outage, and says when to give up."""

    def __init__(self, url: str, seconds: float, behind_a_proxy: float = 0) -> None:
        self._url = url
        self._seconds = seconds
        self._behind_a_proxy = behind_a_proxy
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._pause = 0.05

    async def after(self, error: Exception) -> None:
        now = time.monotonic()
        if self._since is None:
            self._since = now
            logger.info("The Mayrun console at %s does not answer. Trying again.", self._url)
        pause = self._pause
        if isinstance(error, httpx.HTTPStatusError):
            # Something answers there, so the address is right.
            self._seconds = max(self._seconds, self._behind_a_proxy)
            left = self._since + self._seconds - now
            pause = max(pause, min(_seconds_asked(error.response), left))
        if now - self._since >= self._seconds:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise Unreachable(
                f"The Mayrun console at {self._url} does not answer ({cause}). "
                "Check the URL, and that `mayrun serve` is running."
            )
        await asyncio.sleep(pause)
        self._pause = min(2 * self._pause, 1)


class Throttle:
    """One call's waits for a limit."""

    def __init__(self, unwanted: asyncio.Event) -> None:
        self._unwanted = unwanted
        self._gives_up_at = time.monotonic() + THROTTLE_PATIENCE
        self._has_logged = False

    async def waits_out(self, refusal: Refused) -> bool:
        """False if the refusal stands."""
        if not isinstance(refusal, Throttled) or self._unwanted.is_set():
            return False
        if time.monotonic() + refusal.seconds > self._gives_up_at:
            return False
        if not self._has_logged:
            self._has_logged = True
            logger.warning("%s Waiting.", refusal)
        with suppress(TimeoutError):
            # Spread out, so that a token's agents do not all come back at once.
            async with asyncio.timeout(refusal.seconds * random.uniform(1, 1.1)):
                await self._unwanted.wait()
        return not self._unwanted.is_set()


def throttled(response: httpx.Response) -> Throttled:
    """Reads a 429, whether it is the console's or a proxy's."""
    seconds = max(1, _seconds_asked(response))
    try:
        answer = response.json()
        return Throttled(answer["error"], answer["message"], seconds)
    except (ValueError, KeyError, TypeError):
        return Throttled("too_fast", "A proxy before the console limits the calls.", seconds)


def _seconds_asked(response: httpx.Response) -> float:
    retry_after = response.headers.get("Retry-After", "")
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
