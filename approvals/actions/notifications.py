"""The outbox. A row commits with the change that it announces, and goes once it is delivered."""

from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from approvals.actions import scrubbing, tokens
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.db import wakeups
from approvals.db.encryption import SEALED, seal
from approvals.db.prepared import Prepared, a_time
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import (
    Delivery,
    Destination,
    EventKind,
    Request,
    Status,
    Team,
    Token,
    WebProcess,
)
from approvals.models.requests import UNCOLLECTED
from approvals.models.status import OPEN, WAITING
from approvals.queries.access import Administrator, Permission, System, ensure, ensure_may_add_to
from approvals.text import checked_name, fold_name, storable

LONGEST_PAUSE_SECONDS = 60
# With a minute between them, these take more than a day.
READY_TRIES = 1_500
# An agent between two calls has not gone.
AGENT_QUIET = timedelta(seconds=2)
# An agent that waits for its run in a call, on no socket, collects the result within this.
TIME_TO_COLLECT = timedelta(seconds=0.5)
ANNOUNCED_AT_ONCE = 100


@writing()
def add_destination(
    team: Team,
    name: str,
    url: str,
    by: Administrator,
    *,
    secret: str,
    escalations_only: bool,
    agent: str | None = None,
) -> None:
    """With `agent`, a token's name, it tells that agent when to come back and reviewers nothing."""
    if by is not System.OPERATOR:
        raise Forbidden("A destination is somewhere the host connects to, so a command adds it.")
    ensure_may_add_to(by, team)
    name = checked_name(name, "destination")
    if team.destinations.filter(name=name).exists():
        raise Conflict(f"{team.name} already has a destination named {name}.")
    agent = "" if agent is None else _checked_agent(team, agent, secret, escalations_only)
    strangers = WebProcess.live().exclude(secret_key_id=settings.MAYRUN_SECRET_KEY_ID)
    if not shares_the_key_file() and strangers.exists():
        raise Conflict(
            "The web processes have another secret key, so they could not read this destination. "
            "Give this command their MAYRUN_SECRET_KEY."
        )
    team.destinations.create(
        name=name,
        url=seal(url),
        secret=seal(secret),
        escalations_only=escalations_only,
        agent=agent,
    )
    content = {"name": name} | ({"agent": agent} if agent else {})
    record(Entry(kind=EventKind.DESTINATION_ADDED, by=by, team=team.id, content=content))


def _checked_agent(team: Team, name: str, secret: str, escalations_only: bool) -> str:
    if not secret:
        raise Invalid("An agent is told only by a signed webhook. Give a plain http(s) address.")
    if escalations_only:
        raise Invalid("Escalations go to reviewers, not to an agent. Choose one of the two.")
    token = tokens.named(name, team)
    if token.role != Token.Role.AGENT:
        raise Invalid(f"{token.name} is an auditor's token. Name an agent's.")
    return token.name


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
    destinations = Destination.objects.filter(team_id=request.team_id, agent="")
    if kind is not Delivery.Kind.ESCALATED:
        destinations = destinations.filter(escalations_only=False)
    Delivery.objects.bulk_create(
        Delivery(destination=each, request=request, kind=kind) for each in destinations
    )


def _unannounced(long_ago: object) -> QuerySet[Request]:
    """Statuses are only ruled out, so that no index but `to_announce` can serve this."""
    not_ready = [status for status in OPEN if status != Status.APPROVED]
    changed = Request.objects.filter(UNCOLLECTED).exclude(announced=F("status"))
    return changed.exclude(status__in=not_ready).filter(waiter="", agent_seen_at__lt=long_ago)


_UNANNOUNCED = Prepared(lambda: _unannounced(a_time()).values_list("id", flat=True)[:1])


def announce_ready() -> None:
    """Call agents back. It compares states, so one that dies just after a change is told too."""
    while _UNANNOUNCED.all(long_ago := timezone.now() - AGENT_QUIET):
        with writing():
            found = _unannounced(long_ago).select_related("session__token")
            _announce(list(found.defer("task", "explanation")[:ANNOUNCED_AT_ONCE]))


def _announce(requests: list[Request]) -> None:
    Request.objects.filter(id__in=[each.id for each in requests]).update(announced=F("status"))
    # What was still to be said of an earlier status is out of date.
    Delivery.objects.filter(request__in=requests, kind=Delivery.Kind.READY).delete()
    teams = {each.team_id for each in requests}
    destinations = Destination.objects.filter(team__in=teams).exclude(agent="")
    due_at = timezone.now() + TIME_TO_COLLECT
    Delivery.objects.bulk_create(
        Delivery(destination=each, request=request, kind=Delivery.Kind.READY, due_at=due_at)
        for each in destinations
        for request in requests
        if (each.team_id, each.agent) == (request.team_id, request.session.token.name)
    )


def _still_calls_for(kind: str) -> QuerySet[Request]:
    if kind != Delivery.Kind.READY:
        return Request.objects.filter(status__in=WAITING, deadline__gt=timezone.now())
    # A revoked token's successor has its name, but cannot reach its sessions.
    left = Request.objects.filter(
        UNCOLLECTED, announced=F("status"), erasure=None, session__token__revoked_at=None
    )
    return left.exclude(session__is_keyed=False, session__ended_at__isnull=False)


def drop_if_settled(delivery: Delivery) -> bool:
    """Nobody is called to a request that no longer waits for them."""
    waiting = _still_calls_for(delivery.kind)
    if delivery.request_id is None or waiting.filter(id=delivery.request_id).exists():
        return False
    with writing():
        delivery.delete()
    return True


@writing()
def note_attempt(delivery: Delivery, error: str) -> None:
    """A failure is tried again for as long as its request still waits, or READY_TRIES times."""
    now = timezone.now()
    destination = Destination.objects.filter(id=delivery.destination_id)
    destination.update(last_error=storable(error), last_tried_at=now)
    row = Delivery.objects.filter(id=delivery.id)
    if not error:
        row.delete()
        return
    pause = timedelta(seconds=min(2 ** min(delivery.failures, 10), LONGEST_PAUSE_SECONDS))
    row.update(failures=delivery.failures + 1)
    if delivery.destination.agent:
        # An agent's handler may fail on one request alone, which must not hold up the others.
        row.update(due_at=now + pause)
        row.filter(Q(failures__gte=READY_TRIES) | Q(request=None)).delete()
        return
    backlog = Delivery.objects.filter(destination_id=delivery.destination_id)
    backlog.update(due_at=now + pause)
    backlog.exclude(request__status__in=WAITING).delete()


def destination_named(team: Team, name: str, by: Administrator) -> Destination:
    ensure(by, Permission.ADMINISTER, team.id)
    if destination := team.destinations.filter(name=fold_name(name)).first():
        return destination
    raise Invalid(f"{team.name} has no destination named {name[:64]!r}.")
