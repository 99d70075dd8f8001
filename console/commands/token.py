from datetime import datetime

import click

from approvals.access import System
from approvals.actions import tokens
from approvals.models import Team, Token
from console.commands.parameters import new_team_option, team_option, user_named
from sandbox.profiles import MIB


@click.group()
def token() -> None:
    """Create, list, limit and revoke tokens."""


@token.command()
@click.argument("name")
@click.option("--owner", metavar="USER", help="The person who answers for it.")
@click.option(
    "--role",
    type=click.Choice(Token.Role.values, case_sensitive=False),
    default="agent",
    show_default=True,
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
    for each in team.tokens.filter(revoked_at=None).order_by("name"):
        if each.works:
            owner = each.owner.name if each.owner else "no owner"
            expiry = _dated("expires", each.expires_at) or "never expires"
            use = _dated("last used", each.last_used_at) or "never used"
            click.echo("\t".join([each.name, each.role, owner, expiry, use]))


@token.command()
@click.argument("name")
@click.option("--calls-a-minute", type=int, metavar="N")
@click.option("--open-requests", type=int, metavar="N", help="Held and pending ones.")
@click.option("--stored-mib", type=int, metavar="N", help="Inputs, results and output.")
@click.option("--reset", is_flag=True, help="Put those not given back to the console's.")
@team_option
def limit(name: str, team: Team, reset: bool, **given: int | None) -> None:
    """Tighten one token's limits, and show them."""
    changes = {field: value for field, value in given.items() if reset or value is not None}
    limited = tokens.limit(name, team, System.OPERATOR, changes)
    most = limited.allowance
    click.echo(f"calls a minute\t{most.calls_a_minute:,}")
    click.echo(f"open requests\t{limited.open_requests:,} of {most.open_requests:,}")
    click.echo(f"stored MiB\t{limited.stored_bytes / MIB:,.1f} of {most.stored_mib:,}")


@token.command()
@click.argument("name")
@team_option
def revoke(name: str, team: Team) -> None:
    """Revoke a token and end its sessions."""
    tokens.revoke(name, team, System.OPERATOR)
    click.echo(f"The token {name} is revoked.")


def _dated(what: str, when: datetime | None) -> str:
    return f"{what} {when:%Y-%m-%d %H:%M}" if when else ""
