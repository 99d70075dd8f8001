"""What a token has open and stored. Actions call these inside their transaction."""

import hashlib
from collections.abc import Collection, Mapping
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Sum

from approvals.db.bulk import batched
from approvals.errors import StorageFull, TooManyOpen
from approvals.models import FileReference, Token, WithheldFile
from approvals.models.tokens import ChargedFile
from sandbox.profiles import MIB


def ensure_room_for_request(token: Token) -> None:
    # What a run will store is not known until it has run.
    _ensure_room(token, 1)
    if token.open_requests >= (limit := token.allowance.open_requests):
        raise TooManyOpen(
            f"This token is at its limit of {limit:,} requests that await a reviewer or their turn."
        )


def ensure_room_for_files(token_id: int, sizes: Mapping[str, int]) -> None:
    if size := sum(_new_to(token_id, sizes).values()):
        _ensure_room(Token.objects.get(id=token_id), size)


def charge(token_id: int, sizes: Mapping[str, int]) -> None:
    new = _new_to(token_id, sizes)
    ChargedFile.objects.bulk_create(
        ChargedFile(token_id=token_id, sha256=sha256, size=size) for sha256, size in new.items()
    )
    _add(token_id, sum(new.values()))


def charge_in_the_round(token_id: int, request_id: UUID, size: int) -> None:
    """For a confidential result. An agent can find out its room, and which hashes are charged."""
    charge(token_id, {key_of(request_id): max(MIB, 1 << size.bit_length())})


def key_of(request_id: UUID) -> str:
    return hashlib.sha256(request_id.bytes).hexdigest()


def refund(token_id: int, released: Collection[str]) -> None:
    """Stop counting whichever of these hashes no session of the token still holds."""
    own = {"sha256": OuterRef("sha256"), "session__token_id": token_id}
    unheld = [~Exists(model.objects.filter(**own)) for model in (FileReference, WithheldFile)]
    for hashes in batched(released):
        freed = ChargedFile.objects.filter(*unheld, token_id=token_id, sha256__in=hashes)
        _add(token_id, -(freed.aggregate(size=Sum("size"))["size"] or 0))
        freed.delete()


def _ensure_room(token: Token, size: int) -> None:
    limit = token.allowance.stored_mib
    if token.stored_bytes + size > limit * MIB:
        raise StorageFull(
            f"This token has no room for more files and output: its limit is {limit:,} MiB. "
            "Trying again will not help until an admin erases old sessions or raises the limit."
        )


def _new_to(token_id: int, sizes: Mapping[str, int]) -> dict[str, int]:
    new = dict(sizes)
    for hashes in batched(sizes):
        known = ChargedFile.objects.filter(token_id=token_id, sha256__in=hashes)
        for sha256 in known.values_list("sha256", flat=True):
            del new[sha256]
    return new


def _add(token_id: int, size: int) -> None:
    if size:
        Token.objects.filter(id=token_id).update(stored_bytes=F("stored_bytes") + size)
