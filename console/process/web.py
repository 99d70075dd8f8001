"""A process with the pages, the API, the deadlines and, unless it is set apart, the runner."""

import asyncio
import ctypes
import gc
import platform
import resource
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from types import FrameType

import uvicorn
from django.conf import settings
from django.db import DatabaseError

from approvals.actions import processes, submissions
from approvals.apart import judging
from approvals.errors import Conflict
from approvals.files.store import store_id
from approvals.workers import schedule
from approvals.workers.notifier import Notifier
from approvals.workers.runner.service import RunnerService
from approvals.workers.tasks import TaskRunner
from approvals.workers.upkeep import Upkeep
from console.http import monitors
from console.process import task
from console.process.asgi import application
from console.process.joining import console_id
from console.process.relay import relaying
from console.sockets import live
from console.sockets.layer import PROCESS_ID

_M_ARENA_MAX = -8


class Server(uvicorn.Server):
    def __init__(
        self, on_ready: Callable[[], None], *, with_runner: bool = True, allows_local: bool = False
    ) -> None:
        super().__init__(
            uvicorn.Config(
                application,
                lifespan="off",
                # httptools, which uvicorn prefers, puts no cap on a request's headers.
                http="h11",
                ws="websockets-sansio",
                ws_max_size=64 * 1024,
                # Proxies allow a minute of silence.
                ws_ping_interval=50,
                log_config=None,
                access_log=False,
                server_header=False,
                forwarded_allow_ips=settings.MAYRUN_TRUSTED_PROXIES,
                # Longer than a proxy or a client keeps one, so that it is never closed in use.
                timeout_keep_alive=130,
                timeout_graceful_shutdown=5,
            )
        )
        _share_heaps()
        self._on_ready = on_ready
        self._store_id = store_id()
        self._runner = (
            RunnerService(console_id(), self._store_id, allows_local=allows_local)
            if with_runner
            else None
        )
        self._at_once = threading.Event()
        self._tasks = AsyncExitStack()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        assert sockets
        judging.prepare()
        self._loop = asyncio.get_running_loop()
        await self._tasks.enter_async_context(relaying())
        url = settings.MAYRUN_PUBLIC_URL or url_of(sockets[0])
        tasks = TaskRunner(PROCESS_ID, task.COMMAND)
        web = schedule.Web(Upkeep(), tasks, Notifier(url), self._renew_lease, self._sweep_sockets)
        self._jobs = await asyncio.to_thread(schedule.start, web, self._runner)
        submissions.start_runs_with(self._runner.place_for if self._runner else None)
        await super().startup(sockets)
        # What is loaded by now stays, and walking it would pause a request.
        gc.freeze()
        # After each query a thread waits this long for one that is rendering: by default, 5 ms.
        sys.setswitchinterval(0.0003)
        self._on_ready()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit or sig == signal.SIGINT:
            self._at_once.set()
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        monitors.is_draining.set()
        # First, so that agents still hear how their runs ended.
        if self._runner:
            seconds = settings.MAYRUN_DRAIN_SECONDS
            await asyncio.to_thread(self._runner.drain, seconds, self._at_once)
        await asyncio.to_thread(self._jobs.close)
        await live.catch_up()
        await super().shutdown(sockets)
        with suppress(DatabaseError):
            await asyncio.to_thread(processes.retire_web_process, PROCESS_ID)
        await self._tasks.aclose()

    def _sweep_sockets(self) -> None:
        asyncio.run_coroutine_threadsafe(live.sweep(), self._loop).result()

    def _renew_lease(self) -> None:
        key_id = settings.MAYRUN_SECRET_KEY_ID
        if not processes.renew_web_lease(PROCESS_ID, store_id=self._store_id, secret_key_id=key_id):
            asyncio.run_coroutine_threadsafe(live.have_all_reconnect(), self._loop)


def _share_heaps() -> None:
    """glibc gives threads heaps of their own, and each keeps what a large request left in it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


def listen(host: str, port: int) -> socket.socket:
    # Each waiting agent holds a socket, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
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
