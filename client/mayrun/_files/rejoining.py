"""Tells the user's edits from what another process of a keyed session left, by the files' bytes.

It changes only a copy of the ledger, and never the disk.
"""

from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from mayrun._errors import MayrunError
from mayrun._files.disk import Known, Stamp, sha256_of
from mayrun._files.ledger import Agreed, is_same
from mayrun._files.names import lineage
from mayrun._files.uploads import Source, Upload
from mayrun._models import Change, Changes


class Listing(Changes):
    # Confidential uploads, which the console does not give back.
    withheld: list[str] = []

    @cached_property
    def written(self) -> dict[str, Change]:
        return {change.path: change for change in self.changes if change.change != "deleted"}


class PastPath(BaseModel):
    """Hashes, the latest last. A folder's is empty."""

    path: str
    uploaded: list[str]
    written: list[str]
    deleted_by: str


class History(BaseModel):
    """What happened to a workspace between two versions."""

    version: str
    # The version of the session's first upload.
    inputs: str
    uploads: int
    runs: int
    paths: list[PastPath]
    instructions: str
    is_confidential: bool

    @cached_property
    def by_path(self) -> dict[str, PastPath]:
        return {each.path: each for each in self.paths}


def hashed(source: Source) -> Known:
    if source.stamp.is_folder:
        return Known("folder", "", False, source.stamp)
    try:
        return Known("file", sha256_of(source.path), bool(source.stamp.mode & 0o100), source.stamp)
    except OSError as error:
        raise MayrunError(f"{source.path} cannot be used: {error.strerror}.") from None


class Offer:
    """Inputs that go up only if they are new, or have changed since any process last sent them."""

    def __init__(self) -> None:
        self._inputs: dict[str, tuple[Source, Known]] = {}
        # Those at the top of work_dir, which go up as its edits do.
        self.named: frozenset[str] = frozenset()
        # The version up to which `drop_sent` has looked.
        self.checked_at: str | None = None

    def __bool__(self) -> bool:
        return bool(self._inputs)

    @property
    def upload(self) -> Upload:
        sources = {name: source for name, (source, _) in self._inputs.items()}
        return Upload({}, sources, named=self.named)

    def plus(self, given: Upload) -> "Offer":
        more = Offer()
        more.named = self.named | given.named
        more._inputs = self._inputs | {n: (s, hashed(s)) for n, s in given.from_outside.items()}
        return more

    def drop_all(self) -> None:
        self._inputs = {}

    def drop_known(self, agreed: Agreed) -> None:
        for name, (source, local) in list(self._inputs.items()):
            if name in agreed.outside and agreed.outside[name][1].sha256 == local.sha256:
                agreed.outside[name] = (source.path, agreed.outside[name][1])
                del self._inputs[name]

    def drop_sent(self, agreed: Agreed, history: History, *, has_work_dir: bool) -> None:
        """`history` is the session's whole."""
        self.checked_at = history.version
        for name, (source, local) in list(self._inputs.items()):
            past = history.by_path.get(name)
            if past is None or not past.uploaded:
                continue
            # Once a run has changed an input, a later upload may be of its copy in work_dir.
            sent = past.uploaded if has_work_dir and past.written else past.uploaded[-1:]
            if is_unchanged := local.sha256 in sent:
                del self._inputs[name]
            # So that no earlier version of it comes down into work_dir.
            sha256 = local.sha256 if is_unchanged else sent[-1]
            kind = "file" if sha256 else "folder"
            agreed.outside[name] = (source.path, Known(kind, sha256, local.executable, None))


class Merge:
    """Prepares a ledger for changes that this process may not have seen arrive in work_dir.

    `edits` are work_dir's differences from the ledger. `history` starts at the ledger's version.
    """

    def __init__(self, agreed: Agreed, edits: Upload, history: History) -> None:
        self._agreed, self._edits, self._history = agreed, edits, history
        # The paths at which work_dir is not the user's doing, and may be out of date.
        self.behind: set[str] = set()
        # Those whose bytes the user has changed, as well as the workspace.
        self._clashing: dict[str, Source] = {}
        for name in sorted(edits.from_work_dir.keys() & history.by_path.keys()):
            source, past = edits.from_work_dir[name], history.by_path[name]
            local, known = hashed(source), agreed.known.get(name)
            if known and known.stamp and known.sha256 == local.sha256:
                continue  # Only its time or its mode is new.
            # A file that the user has deleted and put back is not deleted again.
            if past.deleted_by != "upload" and local.sha256 in (*past.uploaded, *past.written):
                agreed.known[name] = local
                self.behind.add(name)
            else:
                self._clashing[name] = source
        # Whether some process has brought changes back to this folder already.
        self.has_arrived = any(edits.from_work_dir[name].stamp.is_file for name in self.behind)

    def is_another_project(self) -> bool:
        """With no ledger: files here would replace the session's, and nothing else is alike."""
        files = {name for name, each in self._edits.from_work_dir.items() if each.stamp.is_file}
        has_strangers = bool(files - self._history.by_path.keys())
        return has_strangers and not self.has_arrived and not files.isdisjoint(self._clashing)

    def restore_missing(self) -> None:
        """What is missing here, and has changed there, comes down."""
        missing = self._edits.deleted - self._edits.from_work_dir.keys()
        for name in missing & self._history.by_path.keys():
            del self._agreed.known[name]
            self.behind.add(name)

    def keep_edits(self, listing: Listing) -> list[PastPath]:
        """Where both have changed a file, the user's stays, and is sent later. Returns those."""
        kept = []
        for name, source in self._clashing.items():
            past, now = self._history.by_path[name], listing.written.get(name)
            if past.deleted_by:
                self._agreed.known.pop(name, None)
            elif now and now.kind == source.kind:
                self._agreed.known[name] = Known(now.kind, now.sha256, now.executable, None)
            else:
                continue
            if source.stamp.is_file:
                kept.append(past)
        return kept

    def leave_alone(self, root: Path, stayed: frozenset[str], listing: Listing) -> None:
        """What stays behind in this folder is neither replaced, nor deleted from the workspace."""
        for name, change in listing.written.items():
            if name in self._agreed.known or stayed.isdisjoint(lineage(name)):
                continue
            stamp = Stamp.at(root / name) if name in stayed else None
            local = hashed(Source(root / name, stamp)) if stamp and stamp.is_file else None
            if local and local.sha256 == change.sha256:
                self._agreed.known[name] = local
            else:
                self._agreed.apart[name] = change.sha256


def do_without(agreed: Agreed, listing: Listing) -> list[str]:
    """Notes the uploads that work_dir lacks and cannot be given. Returns their paths."""
    lacking = []
    for name in listing.withheld:
        now = listing.written[name]
        has = [agreed.known.get(name), agreed.outside[name][1] if name in agreed.outside else None]
        if agreed.apart.get(name) != now.sha256 and not any(is_same(now, each) for each in has):
            agreed.apart[name] = now.sha256
            lacking.append(name)
    return lacking
