"""What an agent does with a request, other than run it."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.utils import timezone

from approvals import limits
from approvals.actions import endings, questions, turns, usage
from approvals.actions.sessions import ensure_open
from approvals.actions.writing import publish, wake, writing
from approvals.audit import entries
from approvals.code import blocks_to_json, checked_blocks
from approvals.db.prepared import Prepared, a_text, a_uuid
from approvals.digests import digest_of
from approvals.errors import Conflict, TooLarge
from approvals.models import JoinedKey, Request, Revision, Session, Status, Token
from approvals.models.requests import UNCOLLECTED
from approvals.models.status import OPEN
from approvals.queries.masks import Mask
from approvals.text import checked_text
from sandbox.blocks import Language

_BY_KEY = Prepared(lambda: Request.objects.filter(session_id=a_uuid(0), key=a_text(1)))
_BY_JOINED_KEY = Prepared(
    lambda: Request.objects.filter(session_id=a_uuid(0), joined_keys__key=a_text(1))
)
_TIMED_AWAY = (Status.EXPIRED, Status.LAPSED)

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


PLAIN = Manner()


def submit(
    session: Session,
    key: str | None,
    blocks: Sequence[tuple[str, str]],
    context: Context,
    manner: Manner = PLAIN,
) -> Request:
    code = blocks_to_json(checked_blocks(blocks))
    turns.being_served.add(session.id)
    try:
        request = _store(session, key, code, context, manner)
        turns.give_turns(session.id)
    finally:
        turns.being_served.discard(session.id)
    return Request.whole(request.id) or request


def join(
    session: Session, key: str | None, blocks: Sequence[tuple[str, str]], manner: Manner
) -> Request | None:
    """The request that `submit` would give, if that would make no new one."""
    code = blocks_to_json(checked_blocks(blocks))
    with writing():
        earlier = _earlier(session, key, code, manner)
    return earlier and Request.whole(earlier.id)


def _earlier(session: Session, key: str | None, code: Code, manner: Manner) -> Request | None:
    if key and (known := _BY_KEY.first(session.id, key) or _BY_JOINED_KEY.first(session.id, key)):
        if known.revisions.get(number=1).stored != code:
            raise Conflict(
                f"The key {key!r} was already used for other code in this session. "
                "Send that code again, or choose a new key."
            )
        return known
    if not manner.joins:
        return None
    # Where only time ran out, asking again is of more use to the agent than hearing so.
    waiting = session.requests.filter(UNCOLLECTED).exclude(status__in=_TIMED_AWAY)
    hashes = waiting.filter(revisions__number=1).values_list("id", "revisions__sha256")
    sha256 = digest_of(code)
    same = next((each for each, its in hashes.order_by("submitted_at") if its == sha256), None)
    if same and key:
        if JoinedKey.objects.filter(request_id=same).count() >= limits.JOINED_KEYS:
            raise TooLarge(f"{limits.JOINED_KEYS} other keys have joined it. Use one of those.")
        JoinedKey.objects.create(request_id=same, key=key)
    return Request.objects.get(id=same) if same else None


@writing()
def _store(
    session: Session, key: str | None, code: Code, context: Context, manner: Manner
) -> Request:
    if earlier := _earlier(session, key, code, manner):
        return earlier
    session = Session.with_token(session.id) or session
    ensure_open(session)
    if Request.count_held(session.id) >= limits.HELD_REQUESTS:
        raise TooLarge(f"This session has {limits.HELD_REQUESTS} requests awaiting their turn.")
    usage.ensure_room_for_request(session.token)
    # `Request.move` takes it off again.
    Token.count_open(session.token_id, +1)
    request = Request.objects.create(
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
    revision = Revision.objects.create(request=request, stored=code, sha256=digest_of(code))
    Session.objects.filter(id=session.id).update(active_at=request.submitted_at)
    publish(request, entries.submitted(request, revision))
    questions.follow_up(request)
    return request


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
