"""Who may see a masked value, and which ones a request's pages mask."""

from collections.abc import Iterator
from contextlib import suppress

from approvals.models import Request, Run, Status, Token, User
from approvals.policy.sensitive.masking import Piece, Value, values_in
from approvals.queries.access import Actor, Permission, System, has_a_role, may
from approvals.queries.masks import SHOWN_LENGTH, Mask, policy_in_force


def may_reveal(actor: Actor, team_id: int) -> bool:
    """The operator holds the database already."""
    roles = policy_in_force(team_id).may_reveal
    if isinstance(actor, User):
        return has_a_role(actor, roles, team_id)
    if isinstance(actor, Token):
        return actor.team_id == team_id and actor.role in roles
    return actor is System.OPERATOR


def may_reveal_in(user: User, request: Request) -> bool:
    """Whoever is asked to release a result may see all that it holds."""
    is_asked = request.status == Status.AWAITING_RELEASE and must_decide(user, request)
    return is_asked or may_reveal(user, request.team_id)


def must_decide(user: User, request: Request) -> bool:
    """They read its code whole, since what looks like a password could be a program."""
    check = getattr(request, "spot_check", None)
    is_due = request.needs_a_person or bool(check and check.is_fine is None)
    return is_due and may(user, Permission.REVIEW, request.team_id)


def masked_values(request: Request, mask: Mask) -> dict[str, tuple[str, Value]]:
    """By placeholder, the first place where each is."""
    found: dict[str, tuple[str, Value]] = {}
    for place, text in _words(request):
        for value in filter(mask.hides_in_words, values_in(mask.masker.pieces(text))):
            found.setdefault(value.placeholder, (place, value))
    for place, pieces in _data(request, mask):
        for value in filter(mask.hides_in_data, values_in(pieces)):
            found.setdefault(value.placeholder, (place, value))
    return found


def _words(request: Request) -> Iterator[tuple[str, str]]:
    for revision in request.revisions.all():
        yield from (("Code", block.code) for block in revision.blocks)
    for text in (request.task, request.explanation, request.session.on_behalf_of):
        yield "The agent's words", text
    for votes in (request.decisions, request.release_decisions):
        yield from (("A reason", reason) for reason in votes.values_list("reason", flat=True))
    yield from (("A comment", text) for text in request.comments.values_list("text", flat=True))
    if question := getattr(request, "question", None):
        yield from [("A question", question.text), ("The agent's words", question.reply)]


def _data(request: Request, mask: Mask) -> Iterator[tuple[str, list[Piece]]]:
    runs: list[Run | None] = [getattr(request, "execution", None), request.rehearsals.last()]
    paths = (
        [entry.path for entry in request.verdict.workspace.manifest.files]
        if request.verdict
        else []
    )
    for run in filter(None, runs):
        with suppress(FileNotFoundError):
            yield "Output", mask.output_pieces(run, SHOWN_LENGTH) if run.output_sha256 else []
        yield "A notice", mask.masker.pieces("\n".join(run.notices))
        paths += [change.entry.path for change in run.changes]
    yield from (("A file's name", name) for name in mask.masker.each(paths))
