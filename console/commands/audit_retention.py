import click

from approvals.actions import retention as rules
from approvals.models import Retention, Team
from approvals.queries.access import System
from approvals.queries.erasable import past_period
from console.commands.parameters import team_option


@click.command()
@click.option(
    "--days",
    type=click.IntRange(1, rules.MAX_DAYS),
    metavar="DAYS",
    help="Erase a session's content this long after it ends.",
)
@click.option("--for-ever", is_flag=True, help="Keep everything.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@team_option
def retention(days: int | None, for_ever: bool, yes: bool, team: Team) -> None:
    """Show or set how long a team's content is kept."""
    if days and for_ever:
        raise click.UsageError("Give --days or --for-ever, not both.")
    if days and days < rules.SIX_MONTHS:
        click.echo(f"Warning: {rules.SHORT_PERIOD}", err=True)
    if days and not yes and (due := past_period(team, days).count()):
        click.confirm(
            f"{due:,} sessions are older, and will be erased for good. Go on?", abort=True
        )
    if days or for_ever:
        rules.set_period(team, days, System.OPERATOR)
    rule = Retention.of(team)
    period = f"for {rule.days} days" if rule.days else "for ever"
    held = " It is under a legal hold, so nothing is erased." if rule.hold_reason else ""
    click.echo(f"{team.name} keeps content {period}.{held}")


@click.command()
@click.argument("action", type=click.Choice(["place", "lift"]))
@click.option("--reason", required=True, help="It goes on the record.")
@team_option
def hold(action: str, reason: str, team: Team) -> None:
    """Place or lift a legal hold.

    Under one, nothing of the team's is erased.
    """
    rules.set_hold(team, reason, System.OPERATOR, held=action == "place")
    click.echo(f"{team.name} is {'now' if action == 'place' else 'no longer'} under a legal hold.")
