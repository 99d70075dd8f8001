"""Which chunks a session's large files are made of. Actions call these inside their transaction."""

from collections.abc import Collection, Mapping

from approvals.actions import usage
from approvals.db.bulk import batched
from approvals.db.writes import insert
from approvals.files.chunks import unpacked
from approvals.files.store import TeamFiles
from approvals.models import Session
from approvals.models.retention import ChunkList, HeldChunk


def hold(session: Session, sizes: Mapping[str, int], *, is_readable: bool) -> dict[str, int]:
    """Takes each file's size by its hash, and gives what the token is to be charged for.

    An agent can find out its room, and so which chunks are charged already. A file that it may
    not read is therefore charged whole, and what it shares with others makes no difference.
    """
    charges = dict(sizes)
    for sha256, size in sizes.items():
        if size > TeamFiles.WHOLE_BYTES:
            new = _hold_list(session, sha256, is_readable)
            if is_readable and new is not None:
                del charges[sha256]
                charges |= new
    return charges


def let_go(session: Session, held: Collection[str]) -> set[str]:
    """Keeps the chunks of these files, and gives the hashes of the session's others."""
    lists, unneeded = [], set(session.chunks.values_list("sha256", flat=True))
    for row in session.chunk_lists.iterator(50):
        if row.sha256 in held:
            unneeded.difference_update(chunk.sha256 for chunk in unpacked(bytes(row.stored)))
        else:
            lists.append(row.id)
    for ids in batched(lists):
        ChunkList.objects.filter(id__in=ids).delete()
    for hashes in batched(unneeded):
        session.chunks.filter(sha256__in=hashes).delete()
    return unneeded


def _hold_list(session: Session, sha256: str, is_readable: bool) -> dict[str, int] | None:
    """The sizes of the chunks that are new to the session. None if the file is stored whole."""
    if row := session.chunk_lists.filter(sha256=sha256).first():
        if row.is_readable or not is_readable:
            return {}
        row.is_readable = True
        row.save(update_fields=["is_readable"])
        usage.refund_the_whole(session, sha256)
    elif stored := _list_of(session.team_id, sha256):
        row = session.chunk_lists.create(sha256=sha256, stored=stored, is_readable=is_readable)
    else:
        return None
    sizes = dict(unpacked(bytes(row.stored)))
    known: dict[str, bool] = {}
    for hashes in batched(sizes):
        rows = session.chunks.filter(sha256__in=hashes)
        known.update(rows.values_list("sha256", "is_readable"))
        if is_readable and not all(known.values()):
            rows.filter(is_readable=False).update(is_readable=True)
    new = sizes.keys() - known.keys()
    insert(*(HeldChunk(session=session, sha256=each, is_readable=is_readable) for each in new))
    if is_readable:
        # Once in the store, and once here.
        usage.charge_rows(session, 2 * len(row.stored))
    return {each: size for each, size in sizes.items() if not known.get(each)}


def _list_of(team_id: int, sha256: str) -> bytes | None:
    files = TeamFiles(team_id)
    try:
        return files.list_just_saved(sha256) or files.read_list(sha256)
    except FileNotFoundError:
        return None
