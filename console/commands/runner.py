import asyncio
from contextlib import ExitStack

import click
from django.conf import settings

from approvals.actions import scrubbing
from approvals.errors import Invalid
from approvals.files.store import store_id
from approvals.workers.jobs import Repeating
from approvals.workers.runner.service import RunnerService
from approvals.workers.upkeep import RETENTION_SECONDS
from console.commands.parameters import LOCAL_WARNING, allow_local_option
from console.process import joining
from console.process.runner import run_until_signalled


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
    with joining.joined(is_web=False), ExitStack() as threads:
        # Its data folder may be one that no server sees.
        tidying = Repeating(scrubbing.delete_leftovers, seconds=RETENTION_SECONDS)
        tidying.start()
        threads.callback(tidying.stop)
        service = RunnerService(joining.console_id(), store_id(), allows_local=allows_local)
        asyncio.run(run_until_signalled(service, lambda: click.echo(f"Runner {service.id} is up.")))
