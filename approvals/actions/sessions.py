from collections.abc import Mapping

from approvals import limits
from approvals.access import Permission, ensure, name_of
from approvals.actions import endings, tokens, usage
from approvals.actions.writing import writing
from approvals.attributions import Attribution, nameless
from approvals.audit import entries
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Forbidden, Invalid, SessionEnded
from approvals.models import FileReference, ProfileVersion, Session, Snapshot, Token, User
from approvals.text import checked_text, fold_name
from sandbox.manifest import Manifest


@writing()
def open_session(
    token: Token,
    key: str,
    title: str,
    profile: str = "default",
    timeout: int | None = None,
    on_behalf_of: str = "",
) -> Session:
    if token.role != Token.Role.AGENT:
        raise Forbidden("Only an agent token can open a session.")
    # A session opened just after its token's end would never be ended.
    token.refresh_from_db()
    tokens.ensure_works(token)
    if repeated := token.sessions.filter(key=key).first():
        return repeated
    title = checked_text(title, "title", limits.TITLE_LENGTH)
    if not title:
        raise Invalid("Give the session a title. Reviewers see it first.")
    profile = fold_name(profile)
    allowed = sorted(token.team.grants.values_list("name", flat=True))
    if profile not in allowed:
        choices = ", ".join(allowed) or "none"
        raise Forbidden(f"This team may not use the profile {profile[:64]!r}. It has: {choices}.")
    cap = ProfileVersion.current(profile).profile.limits.max_timeout
    if timeout is not None and not 1 <= timeout <= cap:
        raise Invalid(f"The timeout must be from 1 to {cap} seconds under this profile.")
    session = Session.objects.create(
        team=token.team,
        token=token,
        key=key,
        title=title,
        on_behalf_of=checked_text(on_behalf_of, "on_behalf_of", limits.TITLE_LENGTH),
        profile_name=profile,
        timeout=timeout or min(limits.DEFAULT_TIMEOUT, cap),
        workspace=Snapshot.of(Manifest()),
    )
    record(entries.session_opened(session))
    return session


def needs_inputs(session: Session, manifest: Manifest) -> bool:
    """False if it has these already. Raises if it may not take them."""
    session.refresh_from_db()
    if session.inputs and session.inputs.manifest == manifest:
        return False
    ensure_open(session)
    if session.inputs or session.requests.exists():
        raise Conflict("Inputs are sent once, before the session's first request.")
    usage.ensure_room_for_files(session.token_id, _sizes(manifest))
    return True


@writing()
def set_inputs(session: Session, manifest: Manifest) -> None:
    """The manifest's files must be in the team's store already."""
    if not needs_inputs(session, manifest):
        return
    session.inputs = session.workspace = snapshot = Snapshot.of(manifest)
    session.save(update_fields=["inputs", "workspace"])
    hold_files(session, _sizes(manifest))
    record(
        Entry(
            kind="session.inputs_stored",
            by=session.token,
            team=session.team_id,
            session=session.id,
            content={"manifest": snapshot.sha256},
        )
    )


@writing()
def leave(session: Session) -> None:
    endings.end_session(session, session.token, "The agent left the session.")


@writing()
def end(session: Session, reviewer: User) -> None:
    ensure(reviewer, Permission.REVIEW, session.team_id)
    endings.end_session(session, reviewer, Attribution.SESSION_ENDED.to(name_of(reviewer)))


def ensure_open(session: Session) -> None:
    if session.ended_at:
        raise SessionEnded(nameless(session.end_reason))


def hold_files(session: Session, sizes: Mapping[str, int]) -> None:
    """Takes each file's size by its hash."""
    references = [FileReference(session=session, sha256=sha256) for sha256 in sizes]
    FileReference.objects.bulk_create(references, ignore_conflicts=True)
    usage.charge(session.token_id, sizes)


def _sizes(manifest: Manifest) -> dict[str, int]:
    return {entry.sha256: entry.size for entry in manifest.files}
