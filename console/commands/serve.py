import signal
from contextlib import suppress

import click
from django.conf import settings

from approvals.errors import Invalid
from approvals.models import User
from console.commands.parameters import LOCAL_WARNING, allow_local_option
from console.process import joining, web


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    metavar="N",
    help="With 0, any that is free.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="The address to listen on.",
)
@click.option(
    "--runner/--no-runner",
    "with_runner",
    default=lambda: not settings.MAYRUN_HAS_REDIS,
    help="Run code in this process too. It does unless REDIS_URL is set.",
)
@allow_local_option
def serve(port: int, host: str, with_runner: bool, allows_local: bool) -> None:
    """Start the console: its pages, the agent API and the runner.

    SIGTERM lets running code finish first. Ctrl-C stops it.
    """
    if not with_runner and not settings.MAYRUN_HAS_REDIS:
        raise Invalid("A runner in another process needs REDIS_URL.")
    if allows_local and not with_runner:
        raise Invalid("This process runs no code. Give --allow-local to `mayrun runner`.")
    if allows_local:
        click.echo(LOCAL_WARNING, err=True)
    with joining.joined(is_web=True), web.listen(host, port) as listener:
        url = web.url_of(listener) + settings.MAYRUN_PUBLIC_PATH
        lines = [f"Mayrun is at {url}/ with its data in {settings.MAYRUN_DATA}"]
        if not with_runner:
            lines.append("It runs no code itself. For that, start: mayrun runner")
        if not User.objects.exists():
            lines.append("Nobody can sign in yet. Run: mayrun user add NAME --role admin")
        server = web.Server(
            lambda: click.echo("\n".join(lines)), with_runner=with_runner, allows_local=allows_local
        )
        # uvicorn shuts down on either signal, then raises it again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            server.run([listener])
