"""The `mayrun` command."""

import copy
import importlib
from tempfile import TemporaryDirectory
from typing import Any

import click
from django.conf import settings

from approvals.errors import Refusal
from console.commands.terminal import working
from console.process import proxies, startup
from console.settings.environment import CannotStart
from sandbox.extras import MissingExtra

# Listed here so that `--help` needs neither Django nor a data folder.
_COMMANDS = {
    "serve": "Start the console.",
    "runner": "Run approved code for a console of several processes.",
    "demo": "Watch an AutoGen team use a console, and be its reviewer.",
    "user": "Add users and set their roles and passwords.",
    "team": "Add, list, pause and resume teams.",
    "token": "Create, list, limit and revoke tokens.",
    "policy": "Choose what needs review, and try it on files.",
    "profile": "Define sandbox profiles, and say which teams may use them.",
    "dataset": "Add large data once, and say which teams may read it.",
    "notify": "Say where notifications of waiting requests go.",
    "audit": "Verify, sign, export and erase the record.",
    "backup": "Write the whole console to one file.",
    "restore": "Fill an empty console from a backup.",
    "image": "Build the images of the sandbox and its proxy.",
    "doctor": "Check each profile's backend, its image and its walls.",
}
_WITHOUT_DATA = ("image",)
# Alone, these print their help.
_GROUPS = ("user", "team", "token", "policy", "profile", "dataset", "notify", "audit")
# These create no console. The first use the standard policy if there is none, and the rest refuse.
_CONSOLE_OPTIONAL = ("policy check", "policy show")
_CONSOLE_NEEDED = ("policy replay", "audit verify", "audit export", "audit receipt", "backup")
_HELP = ["-h", "--help"]


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return _imported(cmd_name) if cmd_name in _WITHOUT_DATA else _prepared(ctx, cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # After another option, `--help` could be that option's value.
        first_option = next((each for each in args if each.startswith("-")), None)
        ctx.meta["only_help"] = first_option in _HELP or " ".join(args) in _GROUPS
        ctx.meta["words"] = args
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        proxies.exempt_loopback()
        try:
            return super().invoke(ctx)
        except (MissingExtra, Refusal, CannotStart) as error:
            raise click.ClickException(str(error)) from None


def _imported(name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
    return command


def _prepared(ctx: click.Context, name: str) -> click.Command:
    if ctx.meta["only_help"]:
        # Commands import models, so Django must load. Help leaves the real data folder alone.
        startup.keep_apart(ctx.with_resource(TemporaryDirectory()))
        startup.load_django()
        return _imported(name)
    if name == "demo":
        ctx.meta["dropped_variables"] = startup.keep_a_demo_apart()
    words = ctx.meta["words"]
    full_name = " ".join(words[:2]) if name in _GROUPS else name
    with working("Loading"):
        if full_name in _CONSOLE_OPTIONAL + _CONSOLE_NEEDED:
            startup.load_django_to_read()
        else:
            startup.load_django()
        command = _imported(name)
    _check_usage(ctx, command, words[1:])
    with working("Opening the data folder"):
        if full_name in _CONSOLE_OPTIONAL:
            ctx.meta["has_no_console"] = not startup.prepare_if_there()
        elif full_name not in _CONSOLE_NEEDED:
            startup.prepare(with_defaults=name != "restore")
        elif not startup.prepare_if_there():
            raise CannotStart(
                f"There is no console in {settings.DATABASES['default']['NAME']}. "
                "Check MAYRUN_DATA and DATABASE_URL."
            )
    return command


def _check_usage(parent: click.Context, command: click.Command, words: list[str]) -> None:
    """Parses with no effects, so that a typo ends the command before it opens the database."""
    trial = copy.copy(command)
    trial.params = [_inert(parameter) for parameter in command.params]
    with trial.make_context(command.name, list(words), parent) as ctx:
        if isinstance(command, click.Group) and words:
            _, chosen, rest = command.resolve_command(ctx, list(words))
            if chosen:
                _check_usage(ctx, chosen, rest)


def _inert(parameter: click.Parameter) -> click.Parameter:
    inert = copy.copy(parameter)
    inert.callback = None
    if isinstance(inert, click.Option):
        inert.prompt = None
    if isinstance(inert.type, click.File):
        inert.type = click.Path(exists=True, allow_dash=True)
    return inert


@click.group(cls=Commands, context_settings={"help_option_names": _HELP})
@click.version_option(package_name="mayrun")
def main() -> None:
    """Review, sandbox and audit the code that AI agents want to run.

    Everything is stored in the folder that MAYRUN_DATA names, by default ~/.local/share/mayrun
    on Linux. To try Mayrun, run `mayrun demo`. To start a console of your own:

    \b
      mayrun image build
      mayrun user add NAME --role admin
      mayrun serve
    """
