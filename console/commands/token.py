import click

from approvals.access import System
from approvals.actions import tokens
from approvals.models import Team, Token
from console.commands.parameters import new_team_option, team_option, user_named


@click.group()
def token() -> None:
    """Create, list and revoke tokens."""


@token.command()
@click.argument("name")
@click.option("--owner", metavar="USER", help="The person who answers for it.")
@click.option(
    "--role",
    type=click.Choice(Token.Role.values, case_sensitive=False),
    default="agent",
    show_default=True,
)
@new_team_option
def create(name: str, owner: str | None, role: str, team: Team) -> None:
    """Print a new token. It cannot be shown again."""
    user = user_named(owner) if owner else None
    click.echo(tokens.create(name, team, System.OPERATOR, Token.Role(role), user))


@token.command("list")
@team_option
def list_tokens(team: Team) -> None:
    """Show a team's working tokens."""
    for each in team.tokens.filter(revoked_at=None).order_by("name"):
        click.echo(f"{each.name}\t{each.role}\t{each.owner.name if each.owner else 'no owner'}")


@token.command()
@click.argument("name")
@team_option
def revoke(name: str, team: Team) -> None:
    """Revoke a token and end its sessions."""
    tokens.revoke(name, team, System.OPERATOR)
    click.echo(f"The token {name} is revoked.")
