"""What an agent does with a request before it runs."""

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
from approvals.models import Request, Revision, Session, Token
from approvals.queries.masks import Mask
from approvals.text import checked_text

_BY_KEY = Prepared(lambda: Request.objects.filter(session_id=a_uuid(0), key=a_text(1)))


@dataclass(frozen=True)
class Context:
    requester: str = ""
    task: str = ""
    explanation: str = ""


def submit(
    session: Session, key: str, blocks: Sequence[tuple[str, str]], context: Context
) -> Request:
    code = blocks_to_json(checked_blocks(blocks))
    turns.being_served.add(session.id)
    try:
        request = _store(session, key, code, context)
        turns.give_turns(session.id)
    finally:
        turns.being_served.discard(session.id)
    return Request.whole(request.id) or request


@writing()
def _store(session: Session, key: str, code: list[dict[str, str]], context: Context) -> Request:
    if repeated := _BY_KEY.first(session.id, key):
        if repeated.revisions.get(number=1).stored != code:
            raise Conflict("That key was already used for other code.")
        return repeated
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


@writing()
def note_waiting(request: Request, socket: str = "") -> None:
    """The agent waits on a socket or, with none, has just asked."""
    presence = {"waiter": socket} if socket else {"agent_seen_at": timezone.now()}
    Request.objects.filter(id=request.id).update(**presence)
    if not request.agent_waits:
        wake(request)


@writing()
def note_hang_up(request_id: UUID, socket: str, *, answered: bool) -> None:
    """An agent that has its answer will call again; one that has not is gone, for now."""
    seen_at = timezone.now() if answered else timezone.now() - limits.AGENT_GRACE
    waiting = Request.objects.filter(id=request_id, waiter=socket)
    if waiting.update(waiter="", agent_seen_at=seen_at) and not answered:
        wake(Request.objects.get(id=request_id))
