"""What an agent does with a request, other than run it."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from uuid import UUID

from django.utils import timezone

from approvals import limits
from approvals.actions import endings, executions, questions, turns, usage
from approvals.actions.executions import Place
from approvals.actions.sessions import ensure_open
from approvals.actions.writing import in_turn, publish, wake, writing
from approvals.audit import entries
from approvals.code import blocks_to_json, checked_blocks
from approvals.db.prepared import Prepared, a_text, a_uuid
from approvals.db.writes import insert, update
from approvals.digests import digest_of
from approvals.errors import Conflict, TooLarge
from approvals.models import JoinedKey, Request, Revision, Session, Status
from approvals.models.requests import UNCOLLECTED
from approvals.models.status import OPEN
from approvals.queries.masks import Mask
from approvals.text import checked_text
from sandbox.blocks import Language

_BY_KEY = Prepared(lambda: Request.objects.filter(session_id=a_uuid(0), key=a_text(1)))
_BY_JOINED_KEY = Prepared(
    lambda: Request.objects.filter(session_id=a_uuid(0), joined_keys__key=a_text(1))
)
# Where only time ran out, asking again is of more use to the agent than hearing so.
_UNCOLLECTED = Prepared(
    lambda: (
        Request.objects.filter(UNCOLLECTED, session_id=a_uuid(), revisions__number=1)
        .exclude(status__in=(Status.EXPIRED, Status.LAPSED))
        .order_by("submitted_at")
        .values_list("id", "revisions__sha256")
    )
)

RUN_WITHIN_SECONDS = 1

Code = list[dict[str, str]]


@dataclass(frozen=True)
class Context:
    requester: str = ""
    task: str = ""
    explanation: str = ""


@dataclass(frozen=True)
class Manner:
    # The agent may go away and come back, even if its session has no key.
    is_durable: bool = False
    # Failing the key, take an uncollected request for the same code.
    joins: bool = False
    # When its agent asked that it run too, if it is new and needs no person. By `time.monotonic`.
    run_asked_at: float | None = None

    @property
    def runs(self) -> bool:
        """After a longer wait the agent is asked again, since it may have given up meanwhile."""
        asked_at = self.run_asked_at
        return asked_at is not None and time.monotonic() - asked_at < RUN_WITHIN_SECONDS


PLAIN = Manner()

# A runner's `place_for`, if this process has a runner.
Offer = Callable[[Request], AbstractContextManager[Place | None]]
_offer: Offer | None = None


def start_runs_with(offer: Offer | None) -> None:
    global _offer
    _offer = offer


def submit(
    session: Session,
    key: str | None,
    blocks: Sequence[tuple[str, str]],
    context: Context,
    manner: Manner = PLAIN,
) -> Request:
    """Where nothing is in its way, one commit takes the request as far as it can go."""
    code = blocks_to_json(checked_blocks(blocks))
    request = _unsaved(session, key, code, context, manner)
    is_plain = not (_known(session, key, code) or (manner.joins and _uncollected(session, code)))
    if is_plain:
        # Both are asked again under the lock. Here they save analysing what is refused.
        ensure_open(session)
        usage.ensure_room_for_request(session.token)
    turn = turns.ahead_of_storing(request) if is_plain else None
    offered = _offer(request) if _offer and turn and manner.runs else nullcontext()
    turns.being_served.add(session.id)
    try:
        with in_turn(session.token_id), offered as place, writing():
            if not (earlier := _earlier(session, key, code, manner)):
                _store(request, turn)
                if manner.runs and request.status == Status.APPROVED:
                    executions.use_at_once(request, place)
        if not earlier and request.status != Status.HELD:
            return request
        turns.give_turns(session.id)
    finally:
        turns.being_served.discard(session.id)
    return Request.whole((earlier or request).id) or request


def join(
    session: Session, key: str | None, blocks: Sequence[tuple[str, str]], manner: Manner
) -> Request | None:
    """The request that `submit` would give, if that would make no new one."""
    code = blocks_to_json(checked_blocks(blocks))
    with writing():
        earlier = _earlier(session, key, code, manner)
    return earlier and Request.whole(earlier.id)


def _earlier(session: Session, key: str | None, code: Code, manner: Manner) -> Request | None:
    if known := _known(session, key, code):
        return known
    same = _uncollected(session, code) if manner.joins else None
    if same and key:
        if JoinedKey.objects.filter(request_id=same).count() >= limits.JOINED_KEYS:
            raise TooLarge(f"{limits.JOINED_KEYS} other keys have joined it. Use one of those.")
        JoinedKey.objects.create(request_id=same, key=key)
    return Request.objects.get(id=same) if same else None


def _known(session: Session, key: str | None, code: Code) -> Request | None:
    known = (
        (_BY_KEY.first(session.id, key) or _BY_JOINED_KEY.first(session.id, key)) if key else None
    )
    if known and known.revisions.get(number=1).stored != code:
        raise Conflict(
            f"The key {key!r} was already used for other code in this session. "
            "Send that code again, or choose a new key."
        )
    return known


def _uncollected(session: Session, code: Code) -> UUID | None:
    hashes = _UNCOLLECTED.all(session.id)
    sha256 = hashes and digest_of(code)
    return next((each for each, its in hashes if its == sha256), None)


def _unsaved(
    session: Session, key: str | None, code: Code, context: Context, manner: Manner
) -> Request:
    request = Request(
        team_id=session.team_id,
        session=session,
        key=key,
        is_durable=session.is_keyed or manner.is_durable or manner.joins,
        is_file_operation=code[0]["language"] == Language.FILE,
        requester=Mask(session).words(
            checked_text(context.requester, "requester", limits.TITLE_LENGTH)
        ),
        task=checked_text(context.task, "task", limits.CONTEXT_LENGTH),
        explanation=checked_text(context.explanation, "explanation", limits.CONTEXT_LENGTH),
    )
    request.first_revision = Revision(request=request, stored=code, sha256=digest_of(code))
    return request


def _store(request: Request, turn: turns.Turn | None) -> None:
    request.session = session = request.session.read_again()
    request.team = session.team
    ensure_open(session)
    if Request.count_held(session.id) >= limits.HELD_REQUESTS:
        raise TooLarge(f"This session has {limits.HELD_REQUESTS} requests awaiting their turn.")
    usage.ensure_room_for_request(session.token)
    revision = request.first_revision
    usage.charge_request(request, revision.stored)
    request.submitted_at = request.agent_seen_at = revision.created_at = timezone.now()
    insert(request)
    insert(revision)
    update(Session, {"id": session.id}, active_at=request.submitted_at)
    publish(request, entries.submitted(request, revision))
    questions.follow_up(request)
    if turn:
        turns.take(request, turn)


@writing()
def withdraw(request: Request) -> None:
    endings.call_off(request, request.session.token, "The agent withdrew it.")
    if request.status in (Status.WITHDRAWN, Status.DISCARDED):
        collect(request)


@writing()
def collect(request: Request) -> None:
    """The agent has the result, so the same code with no key is a new request from now on."""
    ended = Request.objects.filter(id=request.id).exclude(status__in=OPEN)
    if not ended.exists():
        raise Conflict("This request has not ended, so it has no result yet.")
    if ended.filter(UNCOLLECTED).update(collected_at=timezone.now()):
        wake(request)


@writing()
def note_waiting(request: Request, socket: str = "") -> None:
    """The agent waits on a socket or, with none, has just asked."""
    presence = {"waiter": socket} if socket else {}
    Request.objects.filter(id=request.id).update(agent_seen_at=timezone.now(), **presence)
    if not request.agent_waits:
        wake(request)


@writing()
def note_hang_up(request_id: UUID, socket: str, *, answered: bool) -> None:
    """An agent that has its answer will call again; one that has not is gone, for now."""
    seen_at = timezone.now() if answered else timezone.now() - limits.AGENT_GRACE
    waiting = Request.objects.filter(id=request_id, waiter=socket)
    if waiting.update(waiter="", agent_seen_at=seen_at) and not answered:
        wake(Request.objects.get(id=request_id))
