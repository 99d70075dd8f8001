import signal
from contextlib import suppress

import click
from django.conf import settings

from approvals.models import User
from console import server


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def serve(port: int, host: str) -> None:
    """Start the console: its pages, the agent API and the runner."""
    with server.sole_server(), server.listen(host, port) as listener:
        lines = [f"Mayrun is at {server.url_of(listener)}/ with its data in {settings.MAYRUN_DATA}"]
        if not User.objects.exists():
            lines.append("Nobody can sign in yet. Run: mayrun user add NAME --role admin")
        # uvicorn shuts down on either signal, then raises it again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            server.Server(on_ready=lambda: click.echo("\n".join(lines))).run([listener])
