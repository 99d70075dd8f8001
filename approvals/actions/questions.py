"""A reviewer's question about a request, and the agent's reply."""

from django.utils import timezone

from approvals import limits
from approvals.actions.decisions import ensure_may_decide
from approvals.actions.sessions import ensure_open
from approvals.actions.writing import publish, wake, writing
from approvals.audit import entries
from approvals.db.prepared import Prepared, a_uuid
from approvals.errors import Conflict, Invalid
from approvals.models import Question, Request, Session, Status, User
from approvals.text import checked_text

_UNANSWERED = Prepared(
    lambda: Question.objects.filter(
        request__session_id=a_uuid(), request__status=Status.ASKED, replied_at=None
    )
)


@writing()
def ask(request: Request, reviewer: User, digest: str, text: str) -> None:
    """It ends the request, and leaves the session's count of failed rounds as it is."""
    ensure_may_decide(request, reviewer, digest)
    if not (text := checked_text(text, "question", limits.REASON_LENGTH)):
        raise Invalid("Type your question in the Reason box, then press Ask.")
    if not request.move(Status.PENDING, to=Status.ASKED):
        raise Conflict("This request is no longer up for review. Your question was not sent.")
    question = Question.objects.create(request=request, reviewer=reviewer, text=text)
    Session.objects.filter(id=request.session_id).update(active_at=question.asked_at)
    publish(request, entries.asked(request, question))


@writing()
def reply(request: Request, text: str) -> None:
    """Words with no code. A question takes one reply, and the same words again change nothing."""
    request.read_again()
    question = Question.objects.filter(request=request).first()
    if question is None:
        raise Conflict("No reviewer asked a question about this request.")
    if not (text := checked_text(text, "reply", limits.CONTEXT_LENGTH)):
        raise Invalid("The reply is empty. Answer the question in words.")
    if text == question.reply:
        return
    ensure_open(request.session)
    if question.replied_at:
        raise Conflict("The question already has a reply. Send more words with the next request.")
    _store_reply(request, question, text)
    Session.objects.filter(id=request.session_id).update(active_at=question.replied_at)


def follow_up(new: Request) -> None:
    """The words of the first request since a question are its reply. Call it inside `writing()`."""
    if not (unanswered := _UNANSWERED.all(new.session_id)):
        return
    earlier = Request.objects.filter(session_id=new.session_id).exclude(id=new.id)
    last_submitted_at = earlier.values_list("submitted_at", flat=True).latest("submitted_at")
    for question in unanswered:
        if question.asked_at < last_submitted_at:
            continue
        if new.explanation:
            _store_reply(question.request, question, new.explanation)
        else:
            wake(question.request)


def _store_reply(request: Request, question: Question, text: str) -> None:
    question.reply, question.replied_at = text, timezone.now()
    question.save(update_fields=["reply", "replied_at"])
    publish(request, entries.replied(request, question))
