"""What a token has open and stored. Actions call these inside their transaction."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet, Sum

from approvals.db.bulk import batched, insert_plain
from approvals.db.prepared import Prepared, a_text, an_id
from approvals.db.writes import Plus, insert, update
from approvals.errors import StorageFull, TooManyOpen
from approvals.files.store import TeamFiles
from approvals.models import Answer, FileReference, Request, Session, Token, WithheldFile
from approvals.models.retention import ChunkList, HeldChunk
from approvals.models.tokens import ChargedFile
from approvals.queries.erasable import sessions_holding
from sandbox.profiles import MIB

# About what the rows and events of a request take, with an answer of up to `SHORT_ANSWER_BYTES`.
REQUEST_BYTES = 12 * 1024
SHORT_ANSWER_BYTES = 1024
# A disk gives even the smallest file this much.
BLOCK_BYTES = 4096

# For a run's output, which most runs have, with no other file.
_CHARGED = Prepared(lambda: ChargedFile.objects.filter(token_id=an_id(0), sha256=a_text(1)))


def ensure_room_for_request(token: Token) -> None:
    # What a run will store is not known until it has run.
    _ensure_room(token, 1)
    if token.open_requests >= (limit := token.allowance.open_requests):
        raise TooManyOpen(
            f"This token is at its limit of {limit:,} requests that await a reviewer or their turn."
        )


def ensure_room_for_files(token_id: int, sizes: Mapping[str, int]) -> None:
    """A new version of a large file needs room for the whole, since it is not yet cut."""
    if not sizes:
        return
    new = _new_to(token_id, sizes)
    for large in batched([each for each in new if new[each] > TeamFiles.WHOLE_BYTES]):
        own = ChunkList.objects.filter(session__token_id=token_id, is_readable=True)
        for sha256 in own.filter(sha256__in=large).values_list("sha256", flat=True):
            new[sha256] = 0
    _ensure_room(Token.objects.get(id=token_id), sum(new.values()))


def charge(token_id: int, sizes: Mapping[str, int]) -> None:
    new = _new_to(token_id, sizes)
    insert_plain(ChargedFile, {"token": token_id}, ["sha256", "size"], new.items())
    _add(token_id, sum(new.values()))


def charge_request(request: Request, code: Iterable[Mapping[str, str]]) -> None:
    """For a new one. It counts as open too, until `Request.move` takes it off again."""
    texts = [request.requester, request.task, request.explanation]
    size = REQUEST_BYTES + _bytes_of([*texts, *(block["code"] for block in code)])
    token_id = request.session.token_id
    insert(ChargedFile(token_id=token_id, sha256=_rows_key(request.id), size=size))
    update(Token, {"id": token_id}, stored_bytes=Plus(size), open_requests=Plus(1))


def charge_answer(request: Request, answer: Answer) -> None:
    size = _bytes_of([answer.message, answer.output, *answer.names, *answer.names.values()])
    # The agent reads it, so its size tells nothing even in a confidential session.
    _add_to(request.session.token_id, _rows_key(request.id), size - SHORT_ANSWER_BYTES)


def charge_rows(session: Session, size: int, of: Request | None = None) -> None:
    """It is refunded when that request is erased or, with none, the session."""
    if of and session.is_confidential:
        charge_in_the_round(session.token_id, of.id, size)
    else:
        _add_to(session.token_id, _rows_key((of or session).id), size)


def charge_in_the_round(token_id: int, request_id: UUID, size: int) -> None:
    """For a confidential result. An agent can find out its room, and which hashes are charged."""
    key, rounded = _round_key(request_id), max(MIB, 1 << size.bit_length())
    earlier = ChargedFile.objects.filter(token_id=token_id, sha256=key).first()
    _add_to(token_id, key, rounded - (earlier.size if earlier else 0))


def refund_rows(token_id: int, ids: Iterable[UUID]) -> None:
    """Of these requests and sessions."""
    refund(token_id, [key(each) for each in ids for key in (_round_key, _rows_key)])


def refund(token_id: int, released: Collection[str]) -> None:
    """Stop counting whichever of these hashes no session of the token still holds."""
    own = {"sha256": OuterRef("sha256"), "session__token_id": token_id}
    unheld = [~Exists(model.objects.filter(**own)) for model in (FileReference, WithheldFile)]
    unheld.append(~Exists(HeldChunk.objects.filter(is_readable=True, **own)))
    for hashes in batched(released):
        _free(token_id, ChargedFile.objects.filter(*unheld, sha256__in=hashes))


def refund_the_whole(session: Session, sha256: str) -> None:
    """For a large file that is released, and whose chunks count from now on."""
    others = sessions_holding(session.team_id, sha256).exclude(id=session.id)
    if not others.filter(token_id=session.token_id).exists():
        _free(session.token_id, ChargedFile.objects.filter(sha256=sha256))


def _free(token_id: int, charges: QuerySet[ChargedFile]) -> None:
    freed = charges.filter(token_id=token_id)
    _add(token_id, -(freed.aggregate(size=Sum("size"))["size"] or 0))
    freed.delete()


def _round_key(request_id: UUID) -> str:
    return hashlib.sha256(request_id.bytes).hexdigest()


def _rows_key(owner_id: UUID) -> str:
    """No file has such a hash, so none can pass as paid for."""
    return f"rows of {owner_id}"


def _bytes_of(texts: Iterable[str]) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts)


def _add_to(token_id: int, key: str, size: int) -> None:
    if size > 0:
        if not update(ChargedFile, {"token_id": token_id, "sha256": key}, size=Plus(size)):
            insert(ChargedFile(token_id=token_id, sha256=key, size=size))
        _add(token_id, size)


def _ensure_room(token: Token, size: int) -> None:
    limit = token.allowance.stored_mib
    if token.stored_bytes + size > limit * MIB:
        raise StorageFull(
            f"This token has no room for more files and output: its limit is {limit:,} MiB. "
            "Trying again will not help until an admin erases old sessions or raises the limit."
        )


def _new_to(token_id: int, sizes: Mapping[str, int]) -> dict[str, int]:
    new = {sha256: size + -size % BLOCK_BYTES for sha256, size in sizes.items()}
    if len(new) == 1:
        return {} if _CHARGED.first(token_id, *new) else new
    for hashes in batched(sizes):
        known = ChargedFile.objects.filter(token_id=token_id, sha256__in=hashes)
        for sha256 in known.values_list("sha256", flat=True):
            del new[sha256]
    return new


def _add(token_id: int, size: int) -> None:
    if size:
        update(Token, {"id": token_id}, stored_bytes=Plus(size))
