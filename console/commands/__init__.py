"""The `mayrun` command."""

import importlib
from typing import Any

import click

from approvals.errors import Refusal
from console import startup

# Listed here so that `--help` needs neither Django nor a data folder.
_COMMANDS = {
    "serve": "Start the console.",
    "runner": "Run approved code for a console of several processes.",
    "demo": "Watch an AutoGen team use a console, and be its reviewer.",
    "user": "Add users and set their roles and passwords.",
    "team": "Add, list, pause and resume teams.",
    "token": "Create, list and revoke tokens.",
    "policy": "Choose what needs review, and try it on files.",
    "profile": "Define sandbox profiles, and say which teams may use them.",
    "notify": "Say where to send word of requests that wait.",
    "audit": "Verify, sign, export and erase the record.",
    "backup": "Write the whole console to one file.",
    "restore": "Fill an empty console from a backup.",
    "image": "Build the sandbox image.",
    "doctor": "Check each profile's backend, its image and its walls.",
}
_WITHOUT_DATA = ("image",)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name not in _WITHOUT_DATA:
            startup.prepare(for_demo=cmd_name == "demo", with_defaults=cmd_name != "restore")
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Refusal, startup.CannotStart) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mayrun")
def main() -> None:
    """Review, sandbox and audit the code that AI agents want to run.

    Everything is stored in the folder that MAYRUN_DATA names.
    """
