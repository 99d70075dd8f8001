"""The files of datasets. Each version is listed once for all the requests that mask it alike."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Min, QuerySet

from approvals.digests import Pinned
from approvals.files.datasets import contents_of
from approvals.models import DatasetVersion, EventKind, SearchEntry
from approvals.models.search import SearchPin
from approvals.policy.rules import Policy, Treatment
from approvals.policy.sensitive.masking import Masker, Piece
from approvals.queries import datasets
from approvals.queries.bundles import Bundle
from approvals.search.documents import as_indexed, listing_of
from sandbox.manifest import InvalidManifest

COLUMNS = ("name", "sha256", "path")
# After these, a version that requests had is gone, or is back.
CHANGES = (
    EventKind.DATASET_VERSION_ADDED,
    EventKind.DATASET_PRUNED,
    EventKind.DATASET_REMOVED,
)


@dataclass(frozen=True)
class Listing:
    pin: Pinned
    policy: Policy
    # A version that was removed has no files, here as in the store.
    file_count: int

    def files(self) -> list[tuple[str, str, str | None]]:
        # A lost list is for verify to report. It must not stop later requests being indexed.
        with suppress(FileNotFoundError, InvalidManifest):
            entries = contents_of(self.pin.version).files if self.file_count else ()
            paths = [f"{self.pin.folder}/{entry.path}" for entry in entries]
            names = Masker(b"", self.policy.patterns).each(paths)
            return [
                as_indexed("".join(map(self._shown, pieces)), entry.sha256)
                for pieces, entry in zip(names, entries, strict=True)
            ]
        return []

    def _shown(self, piece: Piece) -> str:
        """A placeholder's tag is a session's own, so here a value leaves only its kind."""
        if isinstance(piece, str):
            return piece.replace("\0", "\n")
        is_clear = self.policy.treatment_of(piece.kind) is Treatment.PASS
        return piece.text if is_clear else f"[{piece.kind}]"


def listings_of(bundles: Iterable[Bundle]) -> dict[UUID, Listing]:
    pinned = {
        listing_of(pin, policy := verdict.policy.policy): (pin, policy)
        for rows in bundles
        if (verdict := rows.request.verdict)
        for pin in rows.request.session.pinned
    }
    stored = datasets.stored().filter(sha256__in={pin.version for pin, _ in pinned.values()})
    counts = dict(stored.values_list("sha256", "file_count")) if pinned else {}
    return {
        key: Listing(pin, policy, counts.get(pin.version, 0))
        for key, (pin, policy) in pinned.items()
    }


def pins_of_removed() -> QuerySet[SearchPin]:
    """Of such a version, the index has only the files that runs opened."""
    versions = DatasetVersion.objects.filter(is_removed=True)
    gone = versions.exclude(sha256__in=datasets.stored().values("sha256")).values("sha256")
    return SearchPin.objects.filter(version__in=gone)


def a_request_of_each_listing() -> list[UUID]:
    firsts = SearchPin.objects.values("listing").annotate(first=Min("entry_number"))
    entries = SearchEntry.objects.filter(number__in=firsts.values("first"))
    return list(entries.values_list("request_id", flat=True))
