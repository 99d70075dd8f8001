import asyncio
import secrets
import shlex
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from django.conf import settings

from approvals.actions import people, profiles, teams, tokens
from approvals.errors import Conflict, Invalid
from approvals.models import Role, Team, User
from approvals.queries.access import System
from console.commands.image import build
from console.commands.parameters import read_text
from console.demo import team as demo_team
from console.process import joining, web
from mayrun import Console
from sandbox.profiles import DEFAULT_PROFILE, InvalidProfile, Profile, parse_profile

TEAM = "demo"
PROFILE = "demo"
USER = "demo-admin"
TOKEN = "demo-analyst"
USUAL_PORT = 8000


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="By default 8000, or any that is free.",
)
@click.option("--model", metavar="NAME", help="A model to be the analyst, in place of the script.")
@click.option(
    "--base-url",
    metavar="URL",
    envvar="OPENAI_BASE_URL",
    help="The model's OpenAI-compatible endpoint. Its key is read from OPENAI_API_KEY.",
)
@click.option(
    "--profile",
    "profile_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A profile to run the code under, in place of the default one.",
)
@click.pass_context
def demo(
    context: click.Context,
    port: int | None,
    model: str | None,
    base_url: str | None,
    profile_file: Path | None,
) -> None:
    """Watch an AutoGen team analyse 100,000 payments, and be its reviewer.

    Unless MAYRUN_DATA is set, the demo has a data folder of its own.
    """
    analyst = demo_team.analyst(model, base_url)
    profile = _read_profile(profile_file) if profile_file else None
    usual = (DEFAULT_PROFILE.backend, DEFAULT_PROFILE.image)
    if profile:
        profile.description.ensure_installed()
    if profile is None or (profile.backend, profile.image) == usual:
        with build.make_context("build", ["--if-missing"], context) as building:
            build.invoke(building)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), joining.joined(is_web=True), _listen(port) as listener:
        password, token = _fresh_credentials()
        profile_name = _offer(profile) if profile else DEFAULT_PROFILE.name
        url = web.url_of(listener)
        with _serving(listener):
            click.secho(f"\nOpen {url}/ and sign in", bold=True)
            click.echo(f"  Username: {USER}\n  Password: {password}\n")
            folder = settings.MAYRUN_DATA / "demo-work"
            asyncio.run(demo_team.play(Console(url, token), analyst, folder, profile_name))
            click.secho(f"\nThe audit trail is at {url}/audit/", bold=True)
            click.echo(f"To check it: {_verify_command(context.meta['dropped_variables'])}")
            click.echo("The console keeps running until you press Ctrl-C.")
            threading.Event().wait()


def _verify_command(dropped_variables: list[str]) -> str:
    # By its path, since `make demo` does not put it on PATH.
    script = Path(sys.argv[0]).absolute()
    program = [str(script)] if script.name == "mayrun" else [sys.executable, "-P", "-m", "console"]
    variables = [f"{name}=" for name in dropped_variables]
    variables.append(f"MAYRUN_DATA={shlex.quote(str(settings.MAYRUN_DATA))}")
    return " ".join([*variables, shlex.join([*program, "audit", "verify"])])


def _read_profile(file: Path) -> Profile:
    """Under the demo's own name, so that it replaces none of a real console's."""
    try:
        return parse_profile(PROFILE, read_text(file).encode())
    except InvalidProfile as error:
        raise Invalid(str(error)) from None


def _offer(profile: Profile) -> str:
    profiles.define(profile, System.OPERATOR)
    profiles.allow(Team.objects.get(name=TEAM), profile.name, System.OPERATOR)
    return profile.name


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(Conflict):
            return web.listen("127.0.0.1", USUAL_PORT)
    return web.listen("127.0.0.1", port or 0)


def _fresh_credentials() -> tuple[str, str]:
    """Those of an earlier demo stop working."""
    by, password = System.OPERATOR, secrets.token_hex(8)
    team = Team.objects.filter(name=TEAM).first() or teams.create(TEAM, by)
    if user := User.objects.filter(name=USER).first():
        people.set_password(user, password, by)
    else:
        people.add_user(USER, password, team, Role.ADMIN, by)
    if team.tokens.filter(name=TOKEN, revoked_at=None).exists():
        tokens.revoke(TOKEN, team, by)
    return password, tokens.create(TOKEN, team, by)


@contextmanager
def _serving(listener: socket.socket) -> Iterator[None]:
    ready = threading.Event()
    console = web.Server(on_ready=ready.set)
    thread = threading.Thread(target=console.run, args=[[listener]])
    thread.start()
    try:
        while not ready.wait(0.1):
            if not thread.is_alive():
                raise click.ClickException("The console did not start.")
        yield
    finally:
        console.handle_exit(signal.SIGINT, None)
        thread.join()
