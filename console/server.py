"""One process that is the whole console: pages, sockets, deadlines and the runner."""

import asyncio
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import uvicorn
from django.conf import settings
from django.utils.crypto import salted_hmac
from filelock import FileLock, Timeout

from approvals import hints
from approvals.actions import deadlines
from approvals.background import Repeating
from approvals.errors import Conflict
from approvals.keeper import Keeper
from approvals.runner.service import RunnerService
from console.asgi import application
from console.courier import Courier
from console.sockets.live import sweep_forever


class Server(uvicorn.Server):
    def __init__(self, on_ready: Callable[[], None]) -> None:
        super().__init__(
            uvicorn.Config(
                application,
                lifespan="off",
                ws="websockets-sansio",
                ws_max_size=64 * 1024,
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=5,
            )
        )
        self._on_ready = on_ready
        self._background = ExitStack()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        hints.deliver_on(asyncio.get_running_loop())
        assert sockets
        url = settings.MAYRUN_PUBLIC_URL or url_of(sockets[0])
        await asyncio.to_thread(self._start_background, url)
        self._sweep = asyncio.create_task(sweep_forever())
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # First, so that agents still hear how their runs ended.
        await asyncio.to_thread(self._background.close)
        await super().shutdown(sockets)
        self._sweep.cancel()
        hints.deliver_on(None)

    def _start_background(self, url: str) -> None:
        deadlines.recover()
        runner = RunnerService(console_id())
        runner.renew_lease()
        # Before the runner starts, so that nothing overdue is run.
        deadlines.enforce()
        # First to start, and so last to stop: its last checkpoint covers the runs that were ended.
        keeper = Keeper([sys.executable, "-m", "console", "audit", "verify"])
        keeper.start()
        self._background.callback(keeper.stop)
        for service in (
            runner,
            Repeating(deadlines.enforce, seconds=0.5, wake=hints.listen()),
            Repeating(Courier(url).deliver_due, seconds=1, wake=hints.listen()),
        ):
            service.start()
            self._background.callback(service.stop)


def console_id() -> str:
    """Labels this console's containers. A copy of the data folder is another console."""
    return salted_hmac("console", str(settings.MAYRUN_DATA), algorithm="sha256").hexdigest()[:16]


@contextmanager
def sole_server() -> Iterator[None]:
    """The in-memory channel layer cannot serve two processes."""
    lock = FileLock(settings.MAYRUN_DATA / "serve.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise Conflict(
            f"Another console is serving {settings.MAYRUN_DATA}. Stop it, or set MAYRUN_DATA."
        ) from None
    try:
        yield
    finally:
        lock.release()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Conflict(f"{error.strerror}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
    return f"http://{host}:{port}"
