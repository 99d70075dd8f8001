import logging

import click
from django.conf import settings

from approvals.actions import notifications
from approvals.errors import Conflict
from approvals.models import Delivery, Destination, Team
from approvals.queries.access import System
from approvals.workers.notifier import Notifier, secret_for
from console.commands.parameters import team_option
from console.commands.terminal import print_table, working

USUAL_URL = "http://127.0.0.1:8000"


@click.group()
def notify() -> None:
    """Say where reviewers hear of waiting requests, and agents of answers."""


@notify.command()
@click.argument("name")
@click.argument("url")
@click.option("--escalations-only", is_flag=True, help="Only for requests that nobody answers.")
@click.option(
    "--agent",
    metavar="TOKEN_NAME",
    help="Tell this agent when to come back, in place of telling reviewers. Only for a webhook.",
)
@team_option
def add(name: str, url: str, escalations_only: bool, agent: str | None, team: Team) -> None:
    """Add a destination: Slack, Teams, mail or a webhook.

    URL is any that apprise takes, or an http(s) address for a webhook. For a webhook, this prints
    the secret that its messages are signed with.
    """
    url = url.strip()
    # To apprise, a plain webhook is an error.
    logging.getLogger("apprise").addFilter(lambda said: "Unparseable URL" not in str(said.msg))
    secret = secret_for(url)
    notifications.add_destination(
        team,
        name,
        url,
        System.OPERATOR,
        secret=secret,
        escalations_only=escalations_only,
        agent=agent,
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
    with working("Sending"):
        error = Notifier(settings.MAYRUN_PUBLIC_URL or USUAL_URL).deliver(delivery)
    if error:
        raise click.ClickException(error)
    click.echo("Delivered.")


@notify.command("list")
@team_option
def list_destinations(team: Team) -> None:
    """Show a team's destinations, and how each last fared."""
    print_table(
        ["name", "kind", "gets", "last try"],
        (
            [
                each.name,
                _kind(each),
                _gets(each),
                each.last_error or ("delivered" if each.last_tried_at else "none yet"),
            ]
            for each in team.destinations.all()
        ),
        f"The team {team.name} has no destinations. Add one with `mayrun notify add NAME URL`.",
    )


@notify.command()
@click.argument("name")
@team_option
def remove(name: str, team: Team) -> None:
    """Remove a destination."""
    notifications.remove_destination(team, name, System.OPERATOR)
    click.echo(f"Removed {name}.")


def _gets(destination: Destination) -> str:
    if destination.agent:
        return f"answers for the agent {destination.agent}"
    return "escalations only" if destination.escalations_only else "every request"


def _kind(destination: Destination) -> str:
    try:
        return destination.plain_url.partition(":")[0]
    except Conflict:
        return "unreadable: another secret key"
