"""HTTP and WebSocket calls to a console. Every call is safe to repeat, so each is retried."""

import asyncio
import ipaddress
import json
import os
import random
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext
from typing import IO, Any, Self, TypeVar
from urllib.request import proxy_bypass

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from mayrun._errors import MayrunError, Refused, Throttled, Unreachable, logger

T = TypeVar("T")

CHUNK_BYTES = 256 * 1024
CALL_SECONDS = 30
RECONNECT_SECONDS = 30
TRANSFER_SECONDS = 600
# Together, less than an approval lasts: a socket that has died unseen costs none.
PING_SECONDS, PONG_SECONDS = 45, 10
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
# A limit that would hold a call for longer is a refusal, which the model can act on.
THROTTLE_PATIENCE = 3600
_PROXY_FAULTS = (502, 503, 504)


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    patience: float

    @classmethod
    def checked(cls, url: str, token: str, patience: float = RECONNECT_SECONDS) -> Self:
        url, token = url.strip().rstrip("/"), token.strip()
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise MayrunError(f"{url!r} is not a URL: {error}.") from None
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise MayrunError(
                f"The console's URL must start with http:// or https://, not {url!r}."
            )
        if not re.fullmatch(r"[!-~]+", token):
            raise MayrunError("That is not a token. Make one with `mayrun token create NAME`.")
        return cls(str(parsed), token, patience)

    @property
    def may_use_a_proxy(self) -> bool:
        """Never for loopback: the proxy would get the token, and could not reach this machine."""
        host = httpx.URL(self.url).host.rstrip(".")
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            is_here = host.rpartition(".")[2] == "localhost"
        else:
            address = getattr(address, "ipv4_mapped", None) or address
            is_here = address.is_loopback or address.is_unspecified
        return not is_here and not proxy_bypass(host)


def url_and_token_from_env() -> tuple[str, str]:
    for name, advice in (
        ("MAYRUN_URL", "Set it to the address that `mayrun serve` prints."),
        ("MAYRUN_TOKEN", "Make a token with `mayrun token create NAME`."),
    ):
        if not os.environ.get(name, "").strip():
            raise MayrunError(f"{name} is not set. {advice}")
    return os.environ["MAYRUN_URL"], os.environ["MAYRUN_TOKEN"]


@cache
def _tls() -> SSLContext:
    return httpx.create_ssl_context()


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self._api = f"{address.url}/api/v1"
        self._headers = {"Authorization": f"Bearer {address.token}"}
        self._may_use_a_proxy = address.may_use_a_proxy
        try:
            self._http = httpx.AsyncClient(
                headers=self._headers,
                timeout=CALL_SECONDS,
                verify=_tls(),
                trust_env=self._may_use_a_proxy,
            )
        except (ValueError, httpx.InvalidURL):
            # Its own message would quote the proxy's password.
            raise MayrunError(
                "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not an http://, https:// or socks5:// "
                "address. Mend it, or add the console's host to NO_PROXY."
            ) from None
        self._closing: set[asyncio.Task[None]] = set()

    @classmethod
    async def to(cls, address: Address) -> Self:
        # Loading certificates takes long enough to stall other agents.
        return await asyncio.to_thread(cls, address)

    async def aclose(self) -> None:
        await asyncio.gather(self._http.aclose(), *self._closing)

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        patience: float | None = None,
        behind_a_proxy: float = 0,
        unwanted: asyncio.Event | None = None,
    ) -> Any:
        """Setting `unwanted` ends a wait for a limit, with that limit's refusal.

        `body` may be a function, which gives it anew for each attempt.
        """
        if self._closing:
            # A socket that closes after the call could make the agent look gone.
            await asyncio.wait(self._closing)

        async def attempt() -> Any:
            sent = body() if callable(body) else body
            # Escaped to ASCII, so that any string at all reaches the console and gets its answer.
            content = None if sent is None else json.dumps(sent)
            headers = {"Content-Type": "application/json"}
            url = self._api + path
            return self._read(
                await self._http.request(method, url, content=content, headers=headers)
            )

        return await self._retrying(attempt, patience, behind_a_proxy, unwanted)

    async def upload(
        self, method: str, path: str, source: IO[bytes], kind: str = "application/x-tar"
    ) -> Any:
        headers = {"Content-Type": kind, "Content-Length": str(source.seek(0, 2))}

        async def chunks() -> AsyncIterator[bytes]:
            source.seek(0)
            while chunk := await asyncio.to_thread(source.read, CHUNK_BYTES):
                yield chunk

        async def attempt() -> Any:
            response = await self._http.request(
                method,
                self._api + path,
                content=chunks(),
                headers=headers,
                timeout=TRANSFER_SECONDS,
            )
            return self._read(response)

        return await self._retrying(attempt)

    async def download(self, path: str, target: IO[bytes]) -> None:
        async def attempt() -> None:
            target.seek(0)
            target.truncate()
            async with self._http.stream("GET", self._api + path) as response:
                if not response.is_success:
                    await response.aread()
                    self._read(response)
                async for chunk in response.aiter_bytes(CHUNK_BYTES):
                    await asyncio.to_thread(target.write, chunk)
            target.seek(0)

        await self._retrying(attempt)

    async def watch(
        self,
        path: str,
        is_done: Callable[[Any], bool],
        patience: Callable[[], float],
        poll: tuple[str, str],
    ) -> None:
        """Pass each report on a request to `is_done`, across reconnects, until it returns True.

        `poll` is the method and path of a call that gives a report when the socket does not.
        """
        url = f"ws{self._api.removeprefix('http')}{path}/watch"
        retries = _Retries(self.address.url, patience())
        while True:
            try:
                socket = await connect(
                    url,
                    additional_headers=self._headers,
                    max_size=MAX_MESSAGE_BYTES,
                    compression=None,
                    ping_interval=PING_SECONDS,
                    ping_timeout=PONG_SECONDS,
                    close_timeout=1,
                    ssl=_tls() if url.startswith("wss") else None,
                    proxy=self._may_use_a_proxy or None,
                )
                try:
                    while not is_done(json.loads(await socket.recv())):
                        retries = _Retries(self.address.url, patience())
                    return
                finally:
                    self._close_in_the_background(socket)
            # A socket through a SOCKS proxy needs a package that may be missing.
            except (OSError, WebSocketException, ImportError) as error:
                await retries.after(error)
            # Plain HTTP gives the cause of a refusal, and gets through where sockets do not.
            try:
                if is_done(await self.call(*poll, patience=0)):
                    return
            except Unreachable:
                continue
            retries = _Retries(self.address.url, patience())
            await asyncio.sleep(0.5)

    def _close_in_the_background(self, socket: ClientConnection) -> None:
        self._closing.add(closing := asyncio.create_task(socket.close()))
        closing.add_done_callback(self._closing.discard)

    async def _retrying(
        self,
        attempt: Callable[[], Awaitable[T]],
        patience: float | None = None,
        behind_a_proxy: float = 0,
        unwanted: asyncio.Event | None = None,
    ) -> T:
        patience = self.address.patience if patience is None else patience
        retries = _Retries(self.address.url, patience, behind_a_proxy)
        was_silent = False
        while True:
            try:
                return await attempt()
            except (httpx.RequestError, httpx.HTTPStatusError) as error:
                was_silent |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                await retries.after(error, follows_silence=was_silent)
            except Refused as refusal:
                refusal.follows_silence = was_silent
                if not await retries.waits_out(refusal, unwanted or asyncio.Event()):
                    raise

    def _read(self, response: httpx.Response) -> Any:
        if response.status_code in _PROXY_FAULTS:
            response.raise_for_status()
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise _throttled(response)
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        if response.is_success and not response.content:
            raise httpx.ReadError("The answer was cut short.")
        try:
            answer = response.json()
            if response.is_success:
                return answer
            raise Refused(answer["error"], answer["message"])
        except (ValueError, KeyError, TypeError):
            raise MayrunError(
                f"{self.address.url} gave HTTP {response.status_code} and no Mayrun answer. "
                "Check the URL, and the console's log."
            ) from None


class _Retries:
    """Paces one call's attempts, and says when to give up."""

    def __init__(self, url: str, seconds: float, behind_a_proxy: float = 0) -> None:
        self._url = url
        self._seconds = seconds
        self._behind_a_proxy = behind_a_proxy
        self._gives_up_at = time.monotonic() + THROTTLE_PATIENCE
        self._has_logged = False
        self._reset()

    def _reset(self) -> None:
        self._since: float | None = None
        self._pause = 0.05

    async def after(self, error: Exception, *, follows_silence: bool = False) -> None:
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
            unreachable = Unreachable(
                f"The Mayrun console at {self._url} does not answer ({cause}). "
                "Check the URL, and that `mayrun serve` is running."
            )
            unreachable.follows_silence = follows_silence
            raise unreachable
        await asyncio.sleep(pause)
        self._pause = min(2 * self._pause, 1)

    async def waits_out(self, refusal: Refused, unwanted: asyncio.Event) -> bool:
        """False if the refusal stands."""
        if not isinstance(refusal, Throttled) or unwanted.is_set():
            return False
        if time.monotonic() + refusal.seconds > self._gives_up_at:
            return False
        if not self._has_logged:
            self._has_logged = True
            logger.warning("%s Waiting.", refusal)
        with suppress(TimeoutError):
            # Spread out, so that a token's agents do not all come back at once.
            async with asyncio.timeout(refusal.seconds * random.uniform(1, 1.1)):
                await unwanted.wait()
        self._reset()
        return not unwanted.is_set()


def _throttled(response: httpx.Response) -> Throttled:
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
