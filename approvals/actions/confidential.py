"""Marks a session confidential, for an upload or a dataset. Each of its results is then held."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from approvals import limits
from approvals.actions.writing import writing
from approvals.audit.log import Entry as Event
from approvals.audit.log import record
from approvals.db.bulk import batched
from approvals.files.outlines import SAMPLE_BYTES, outline_of
from approvals.files.store import TeamFiles
from approvals.models import DatasetVersion, EventKind, Session, WithheldFile
from approvals.policy.rules import Policy
from approvals.queries.masks import Mask
from approvals.text import storable
from mayrun._files.names import is_marked
from sandbox.manifest import Entry, Owner


def outlines_of(session: Session, policy: Policy, uploads: Iterable[Entry]) -> dict[str, str]:
    """Of the uploads that the agent or the policy marks. Call it before taking the write lock."""
    if not (globs := [*session.confidential, *policy.confidential]):
        return {}
    mask, files = Mask(session, policy), TeamFiles(session.team_id)
    outlines: dict[str, str] = {}
    for entry in uploads:
        if is_marked(entry.path, globs):
            name = mask.data(entry.path)
            if len({*session.outlines, *outlines, name}) <= limits.OUTLINES:
                outlines[name] = mask.data(storable(_outline(entry, files)))
    return {name: text for name, text in outlines.items() if session.outlines.get(name) != text}


def _outline(entry: Entry, files: TeamFiles) -> str:
    try:
        with files.open(entry.sha256) as stored:
            return outline_of(entry.path, stored.read(SAMPLE_BYTES))
    except OSError:
        # The mark matters more than the outline.
        return "no outline, since it could not be read"


def outlines_in(session: Session, versions: Sequence[DatasetVersion]) -> dict[str, str]:
    """Of the session's confidential datasets. Half of the room is left for uploads."""
    pins = zip(session.pinned, versions, strict=True)
    if not (marked := [(pin, each) for pin, each in pins if each.dataset.is_confidential]):
        return {}
    mask, share = Mask(session), limits.OUTLINES // 2 // len(marked)
    return {
        mask.data(f"{pin.folder}/{path}"): mask.data(outline)
        for pin, version in marked
        for path, outline in version.sample[:share]
    }


@dataclass(frozen=True)
class _MarkedBy:
    """Equal for the same globs, so that a manifest tests only the files that are new."""

    globs: tuple[str, ...]

    def __call__(self, entry: Entry) -> bool:
        return is_marked(entry.path, self.globs)


def catch_up(session: Session, policy: Policy) -> None:
    """A policy can come to mark a file after its upload, and after a run has moved it."""
    if session.is_confidential or not policy.confidential:
        return
    is_named = _MarkedBy(tuple(policy.confidential))
    now = session.manifest_at(session.workspace).select(is_named)
    first = session.inputs.manifest.select(is_named) if session.inputs else ()
    uploads = [*first, *(entry for entry in now if entry.owner is not Owner.SESSION)]
    if outlines := outlines_of(session, policy, uploads):
        with writing():
            mark(session, outlines)


def mark(session: Session, outlines: Mapping[str, str]) -> None:
    """Call it inside `writing()`."""
    if not outlines:
        return
    session.refresh_from_db(fields=["outlines"])
    if not session.is_confidential:
        _withhold_uploads(session)
    session.outlines = session.outlines | dict(outlines)
    session.save(update_fields=["outlines"])
    record(
        Event(
            kind=EventKind.SESSION_OUTLINED,
            team=session.team_id,
            session=session.id,
            content={"outlines": dict(outlines)},
        )
    )


def _withhold_uploads(session: Session) -> None:
    files = session.manifest_at(session.workspace).files
    for hashes in batched({entry.sha256 for entry in files if entry.owner is not Owner.SESSION}):
        WithheldFile.objects.bulk_create(WithheldFile(session=session, sha256=h) for h in hashes)
        session.files.filter(sha256__in=hashes).delete()
