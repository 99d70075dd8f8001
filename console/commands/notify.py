import click
from django.conf import settings

from approvals.access import System
from approvals.actions import notifications
from approvals.models import Delivery, Team
from console.commands.parameters import team_option
from console.courier import Courier, secret_for

USUAL_URL = "http://127.0.0.1:8000"


@click.group()
def notify() -> None:
    """Say where to send word of requests that wait."""


@notify.command()
@click.argument("name")
@click.argument("url")
@click.option("--escalations-only", is_flag=True, help="Only for requests that nobody answers.")
@team_option
def add(name: str, url: str, escalations_only: bool, team: Team) -> None:
    """Add an apprise URL (Slack, Teams, mail, …), or an http(s) webhook.

    For a webhook, print the secret that its messages are signed with.
    """
    url = url.strip()
    secret = secret_for(url)
    notifications.add_destination(
        team, name, url, System.OPERATOR, secret=secret, escalations_only=escalations_only
    )
    click.echo(f"Added {name}. Try it with: mayrun notify test {name} --team {team.name}", err=True)
    if secret:
        click.echo("Its messages are signed with this secret, which is not shown again:", err=True)
        click.echo(secret)


@notify.command("test")
@click.argument("name")
@team_option
def send_test(name: str, team: Team) -> None:
    """Send a test message now."""
    destination = notifications.destination_named(team, name, System.OPERATOR)
    delivery = Delivery(destination=destination, kind=Delivery.Kind.TEST)
    if error := Courier(settings.MAYRUN_PUBLIC_URL or USUAL_URL).deliver(delivery):
        raise click.ClickException(error)
    click.echo("Delivered.")


@notify.command("list")
@team_option
def list_destinations(team: Team) -> None:
    """Show a team's destinations, and how each last fared."""
    for each in team.destinations.all():
        wants = "escalations" if each.escalations_only else "all requests"
        fared = each.last_error or ("delivered" if each.last_tried_at else "not tried yet")
        click.echo(f"{each.name}\t{each.url.partition(':')[0]}\t{wants}\t{fared}")


@notify.command()
@click.argument("name")
@team_option
def remove(name: str, team: Team) -> None:
    """Remove a destination."""
    notifications.remove_destination(team, name, System.OPERATOR)
    click.echo(f"Removed {name}.")
