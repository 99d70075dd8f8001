"""What reviewers tell each other about a request. None of it reaches the agent."""

from approvals import limits
from approvals.actions import notifications
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.errors import Conflict, Invalid
from approvals.models import Delivery, Request, User
from approvals.queries.access import Permission, ensure, may
from approvals.text import checked_text, fold_name, storable


@writing()
def comment(request: Request, author: User, text: str) -> None:
    _ensure_may_comment(request, author)
    if not (text := checked_text(text, "comment", limits.REASON_LENGTH)):
        raise Invalid("Write the comment first.")
    _store(request, author, text, None)


@writing()
def hand_over(request: Request, author: User, name: str, note: str = "") -> None:
    """It points the colleague to the request. Whoever could decide it still can."""
    _ensure_may_comment(request, author)
    if not request.needs_a_person:
        raise Conflict("This request waits for nobody, so it cannot be handed over.")
    if not (name := fold_name(storable(name))) or name == author.name:
        raise Invalid("Choose the colleague who is to have it.")
    colleague = User.objects.filter(name=name).first()
    if colleague is None or not may(colleague, Permission.REVIEW, request.team_id):
        raise Invalid(f"This team has no reviewer named {name[: limits.NAME_LENGTH]}.")
    _store(request, author, checked_text(note, "comment", limits.REASON_LENGTH), colleague)
    notifications.post(request, Delivery.Kind.HANDED_OVER)


def _ensure_may_comment(request: Request, author: User) -> None:
    ensure(author, Permission.REVIEW, request.team_id)
    request.read_again()
    if hasattr(request, "erasure"):
        raise Conflict("This request's content was erased, so nothing can be added to it.")
    if request.comments.count() >= limits.COMMENTS:
        raise Conflict(f"A request can have {limits.COMMENTS} comments and hand-overs.")


def _store(request: Request, author: User, text: str, colleague: User | None) -> None:
    stored = request.comments.create(author=author, text=text, colleague=colleague)
    publish(request, entries.commented(request, stored))
