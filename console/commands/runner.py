"""A process that only runs code. It has no port, and needs no secret or signing key."""

import asyncio
import signal
import threading

import click
from django.conf import settings

from approvals.errors import Invalid
from approvals.files.store import store_id
from approvals.workers import schedule
from approvals.workers.runner.service import RunnerService
from console.commands.parameters import LOCAL_WARNING, allow_local_option
from console.process import joining
from console.process.relay import relaying


@click.command()
@allow_local_option
def runner(allows_local: bool) -> None:
    """Run approved code for a console of several processes.

    SIGTERM lets running code finish first. Ctrl-C stops it.
    """
    if not settings.MAYRUN_HAS_REDIS:
        raise Invalid("A runner of its own needs REDIS_URL. Without it, `mayrun serve` has one.")
    if allows_local:
        click.echo(LOCAL_WARNING, err=True)
    with joining.joined(is_web=False):
        service = RunnerService(joining.console_id(), store_id(), allows_local=allows_local)
        asyncio.run(_run_until_signalled(service))


async def _run_until_signalled(service: RunnerService) -> None:
    stopping, at_once = asyncio.Event(), threading.Event()

    def stop(number: signal.Signals) -> None:
        if stopping.is_set() or number is signal.SIGINT:
            at_once.set()
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    async with relaying():
        jobs = await asyncio.to_thread(schedule.start, None, service)
        click.echo(f"Runner {service.id} is up.")
        await stopping.wait()
        await asyncio.to_thread(service.drain, settings.MAYRUN_DRAIN_SECONDS, at_once)
        await asyncio.to_thread(jobs.close)
