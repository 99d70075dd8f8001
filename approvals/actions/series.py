"""The sessions of an agent that has no files of its own, and so could not send any again."""

from typing import Any

from approvals.actions import sessions, uploads
from approvals.actions.writing import writing
from approvals.models import Session, Token


@writing()
def open_or_renew(token: Token, key: str, **settings: Any) -> tuple[Session, bool]:
    """The session, and whether it has just taken over from another, with that one's files."""
    earlier = token.sessions.filter(key=key).first()
    session = sessions.open_session(token, key, keyed=True, series=key, work_dir=False, **settings)
    if earlier is None or earlier == session:
        return session, False
    # What is confidential must not reach a session that would let it out unread.
    is_confidential = earlier.is_confidential or session.is_confidential
    manifest = earlier.workspace.manifest
    if manifest.count and earlier.profile_name == session.profile_name and not is_confidential:
        uploads.set_inputs(session, manifest)
    return session, True
