from datetime import datetime

import click

from approvals.actions import tokens
from approvals.models import Team, Token
from approvals.queries.access import System
from console.commands.parameters import new_team_option, team_option, user_named
from console.commands.terminal import print_table
from sandbox.profiles import MIB


@click.group()
def token() -> None:
    """Create, list, limit and revoke tokens."""


@token.command()
@click.argument("name")
@click.option("--owner", metavar="USER", help="The person who answers for it. It stops with them.")
@click.option(
    "--role",
    type=click.Choice(Token.Role.values, case_sensitive=False),
    default="agent",
    show_default=True,
    help="An agent submits and runs code. An auditor reads the record.",
)
@click.option("--expires-in", "days", type=int, metavar="DAYS", help="By default it never does.")
@new_team_option
def create(name: str, owner: str | None, role: str, days: int | None, team: Team) -> None:
    """Print a new token. It cannot be shown again."""
    user = user_named(owner) if owner else None
    click.echo(tokens.create(name, team, System.OPERATOR, Token.Role(role), user, days))


@token.command("list")
@team_option
def list_tokens(team: Team) -> None:
    """Show a team's working tokens. Times are UTC."""
    print_table(
        ["name", "role", "owner", "expires", "last used"],
        (
            [
                each.name,
                each.role,
                each.owner.name if each.owner else "",
                _time(each.expires_at),
                _time(each.last_used_at),
            ]
            for each in team.tokens.filter(revoked_at=None).order_by("name")
            if each.works
        ),
        f"The team {team.name} has no working token. Make one with `mayrun token create NAME`.",
    )


@token.command()
@click.argument("name")
@click.option("--calls-a-minute", type=int, metavar="N", help="Socket handshakes count too.")
@click.option(
    "--open-requests", type=int, metavar="N", help="Those that await their turn or a reviewer."
)
@click.option("--stored-mib", type=int, metavar="N", help="Inputs, results and output.")
@click.option("--reset", is_flag=True, help="Go back to the console's limits, but for those given.")
@team_option
def limit(name: str, team: Team, reset: bool, **given: int | None) -> None:
    """Tighten one token's limits, and show them."""
    changes = {field: value for field, value in given.items() if reset or value is not None}
    limited = tokens.limit(name, team, System.OPERATOR, changes)
    most = limited.allowance
    print_table(
        ["limit", "used", "allowed"],
        [
            ["calls a minute", "", f"{most.calls_a_minute:,}"],
            ["open requests", f"{limited.open_requests:,}", f"{most.open_requests:,}"],
            ["stored MiB", f"{limited.stored_bytes / MIB:,.1f}", f"{most.stored_mib:,}"],
        ],
    )


@token.command()
@click.argument("name")
@team_option
def revoke(name: str, team: Team) -> None:
    """Revoke a token and end its sessions."""
    tokens.revoke(name, team, System.OPERATOR)
    click.echo(f"The token {name} is revoked.")


def _time(when: datetime | None) -> str:
    return f"{when:%Y-%m-%d %H:%M}" if when else "never"
