"""The versions of a file that sessions had, and at which turns, as the search index has them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from approvals.db.bulk import batched
from approvals.models import FileReference, WithheldFile
from approvals.models.search import SearchFile
from approvals.policy.sensitive.kinds import PLACEHOLDER
from mayrun_verify.file_names import FilePattern, folded

# A wide pattern, such as `*`, matches every file of every session.
MOST_SPANS = 20_000
# Each request is tested against all of its session's.
SPANS_A_SESSION = 500


class Version(NamedTuple):
    # Its path, masked.
    name: str
    sha256: str

    @property
    def is_masked(self) -> bool:
        return "[" in self.name and bool(PLACEHOLDER.search(self.name))

    def is_named(self, name: str) -> bool:
        return name == self.name or folded(name) == folded(self.name)

    def is_at(self, path: str) -> bool:
        """A masked name may stand for any path. Only the hash then tells."""
        return self.is_named(path) or self.is_masked


class Span(NamedTuple):
    version: Version
    # The first turn that had it, and the first that no longer did.
    since: int
    until: int | None


def among(versions: Iterable[Version], files: Collection[tuple[str, str]]) -> list[Version]:
    """Those that are one of these, each a real path and a hash."""
    paths = defaultdict(list)
    for path, sha256 in files:
        paths[sha256].append(path)
    return [each for each in versions if any(map(each.is_at, paths.get(each.sha256, ())))]


class Spans:
    def __init__(self, rows: Iterable[tuple[UUID, Span]]) -> None:
        self._of: dict[UUID, list[Span]] = {}
        self._with_hash: defaultdict[tuple[UUID, str], list[Version]] = defaultdict(list)
        self.is_cut = False
        for count, (session_id, span) in enumerate(islice(rows, MOST_SPANS + 1)):
            if count == MOST_SPANS or len(self._of.get(session_id, ())) == SPANS_A_SESSION:
                self.is_cut = True
            else:
                self._of.setdefault(session_id, []).append(span)
                self._with_hash[session_id, span.version.sha256].append(span.version)

    @property
    def session_ids(self) -> list[UUID]:
        return list(self._of)

    def of(self, session_id: UUID) -> set[Version]:
        return {each.version for each in self._of.get(session_id, ())}

    def at(self, session_id: UUID, turn: int) -> list[Version]:
        spans = self._of.get(session_id, ())
        there = (it for it, since, until in spans if since <= turn < (until or turn + 1))
        return list(dict.fromkeys(there))

    def starts_at(self, session_id: UUID, turn: int) -> bool:
        return any(each.since == turn for each in self._of.get(session_id, ()))

    def has(self, session_id: UUID, path: str, sha256: str) -> bool:
        return any(each.is_at(path) for each in self._with_hash.get((session_id, sha256), ()))


def matching(typed: str, session_ids: Collection[UUID]) -> Spans:
    pattern = FilePattern(typed)
    return Spans(row for row in _rows(session_ids) if pattern.matches(*row[1].version))


def with_hashes(hashes: Collection[str], team_ids: Sequence[int]) -> Spans:
    own = {"sha256__in": hashes, "session__team__in": team_ids}
    held = (
        m.objects.filter(**own).values_list("session", flat=True)
        for m in (FileReference, WithheldFile)
    )
    return Spans(row for row in _rows(set().union(*held)) if row[1].version.sha256 in hashes)


def _rows(session_ids):
    for few in batched(session_ids):
        for f in SearchFile.objects.filter(session_id__in=few):
            yield f.session_id, Span(Version(f.name[1:-1], f.sha256[1:]), f.since, f.until)
