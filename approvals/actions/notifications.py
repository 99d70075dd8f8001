"""The outbox. A row commits with the change that it announces, and goes once it is delivered."""

from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from approvals.actions import scrubbing
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.db import wakeups
from approvals.db.encryption import SEALED, seal
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Delivery, Destination, EventKind, Request, Team, WebProcess
from approvals.models.status import WAITING
from approvals.queries.access import Administrator, Permission, System, ensure, ensure_may_add_to
from approvals.text import checked_name, fold_name, storable

LONGEST_PAUSE_SECONDS = 60


@writing()
def add_destination(
    team: Team, name: str, url: str, by: Administrator, *, secret: str, escalations_only: bool
) -> None:
    if by is not System.OPERATOR:
        raise Forbidden("A destination is somewhere the host connects to, so a command adds it.")
    ensure_may_add_to(by, team)
    name = checked_name(name, "destination")
    if team.destinations.filter(name=name).exists():
        raise Conflict(f"{team.name} already has a destination named {name}.")
    strangers = WebProcess.live().exclude(secret_key_id=settings.MAYRUN_SECRET_KEY_ID)
    if not shares_the_key_file() and strangers.exists():
        raise Conflict(
            "The web processes have another secret key, so they could not read this destination. "
            "Give this command their MAYRUN_SECRET_KEY."
        )
    team.destinations.create(
        name=name, url=seal(url), secret=seal(secret), escalations_only=escalations_only
    )
    record(Entry(kind=EventKind.DESTINATION_ADDED, by=by, team=team.id, content={"name": name}))


def shares_the_key_file() -> bool:
    """With SQLite, every process has the one data folder. A runner elsewhere has its own key."""
    return connection.vendor == "sqlite"


def seal_stored() -> None:
    """Seal the destinations that are stored in clear. The caller must have the console's key.

    That is why it is no migration: a runner or a restore, with another key, may be what migrates.
    """
    in_clear = Destination.objects.exclude(url__startswith=SEALED)
    if not in_clear.exists():
        return
    with writing():
        for each in in_clear.all():
            each.url, each.secret = seal(each.url), seal(each.secret)
            each.save(update_fields=["url", "secret"])
    scrubbing.drop_old_versions(Destination)


@writing()
def remove_destination(team: Team, name: str, by: Administrator) -> None:
    destination = destination_named(team, name, by)
    content = {"name": destination.name}
    record(Entry(kind=EventKind.DESTINATION_REMOVED, by=by, team=team.id, content=content))
    destination.delete()


@writing()
def post_test(team: Team, name: str, by: Administrator) -> None:
    destination_named(team, name, by).deliveries.create(kind=Delivery.Kind.TEST)
    wakeups.send_on_commit(wakeups.OUTBOX)


def post(request: Request, kind: Delivery.Kind) -> None:
    destinations = Destination.objects.filter(team_id=request.team_id)
    if kind is not Delivery.Kind.ESCALATED:
        destinations = destinations.filter(escalations_only=False)
    Delivery.objects.bulk_create(
        Delivery(destination=each, request=request, kind=kind) for each in destinations
    )


def drop_if_settled(delivery: Delivery) -> bool:
    """Nobody is called to a request that no longer waits for them."""
    waiting = Request.objects.filter(status__in=WAITING, deadline__gt=timezone.now())
    if delivery.request_id is None or waiting.filter(id=delivery.request_id).exists():
        return False
    with writing():
        delivery.delete()
    return True


@writing()
def note_attempt(delivery: Delivery, error: str) -> None:
    """A failure is tried again for as long as its request still waits."""
    now = timezone.now()
    destination = Destination.objects.filter(id=delivery.destination_id)
    destination.update(last_error=storable(error), last_tried_at=now)
    row = Delivery.objects.filter(id=delivery.id)
    if not error:
        row.delete()
        return
    pause = timedelta(seconds=min(2 ** min(delivery.failures, 10), LONGEST_PAUSE_SECONDS))
    row.update(failures=delivery.failures + 1)
    backlog = Delivery.objects.filter(destination_id=delivery.destination_id)
    backlog.update(due_at=now + pause)
    backlog.exclude(request__status__in=WAITING).delete()


def destination_named(team: Team, name: str, by: Administrator) -> Destination:
    ensure(by, Permission.ADMINISTER, team.id)
    if destination := team.destinations.filter(name=fold_name(name)).first():
        return destination
    raise Invalid(f"{team.name} has no destination named {name[:64]!r}.")
