"""A process that only runs code. It has no port, and needs no secret or signing key."""

import asyncio
import signal
import threading
from collections.abc import Callable

from django.conf import settings

from approvals.workers.runner.service import RunnerService
from console.process.relay import relaying


async def run_until_signalled(runner: RunnerService, on_ready: Callable[[], None]) -> None:
    stopping, at_once = asyncio.Event(), threading.Event()

    def stop(number: signal.Signals) -> None:
        if stopping.is_set() or number is signal.SIGINT:
            at_once.set()
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    async with relaying():
        await asyncio.to_thread(runner.start)
        on_ready()
        await stopping.wait()
        await asyncio.to_thread(runner.drain, settings.MAYRUN_DRAIN_SECONDS, at_once)
        await asyncio.to_thread(runner.stop)
