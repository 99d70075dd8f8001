"""Adds, grants and removes datasets. Only the operator can, since they belong to no team."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from approvals import limits
from approvals.actions import endings
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.checks import Progress, unreported
from approvals.audit.log import Entry, record
from approvals.db import locks, wakeups
from approvals.errors import Conflict, Invalid, Unavailable
from approvals.files.datasets import Contents, store
from approvals.files.outlines import SAMPLE_BYTES, outline_of
from approvals.files.sources import Source
from approvals.files.store import SharedFiles
from approvals.models import Dataset, DatasetVersion, EventKind, Retention, Session, Status, Team
from approvals.models.status import NOT_STARTED
from approvals.queries import datasets
from approvals.queries.access import System, ensure_may_add_to
from approvals.text import checked_name, fold_name, storable
from sandbox.manifest import Entry as File
from sandbox.profiles import MIB


def add(
    name: str,
    source: Source,
    teams: Sequence[Team] = (),
    confidential: bool | None = None,
    progress: Progress = unreported,
) -> tuple[DatasetVersion, bool]:
    """The newest version, and whether it is new. With no `confidential`, that stays as it is."""
    name = checked_name(name, "dataset")
    for team in teams:
        ensure_may_add_to(System.OPERATOR, team)
    with _changing_files() as files:
        version = _stored(source, files, progress)
        with writing():
            dataset, _ = Dataset.objects.get_or_create(name=name)
            last = datasets.stored().filter(dataset=dataset).last()
            if last and last.sha256 == version.sha256:
                version = last
            else:
                version.dataset = dataset
                version.save()
                record(entries.dataset_version_added(version))
                wakeups.send_on_commit(wakeups.RUNS)
            if confidential is not None:
                _set_confidential(dataset, confidential)
            for team in teams:
                grant(name, team)
        files.drop_note()
    return version, version != last


def _stored(source: Source, files: SharedFiles, progress: Progress) -> DatasetVersion:
    """Its row is not saved yet."""
    done, total = 0, source.size

    def count(size: int) -> None:
        nonlocal done
        done += size
        progress("MiB", done // MIB, total // MIB)

    with files.together():
        saved = tuple(
            File(path, size=stamp[0], sha256=files.save(source.read(path, count)))
            for path, stamp in sorted(source.files.items())
        )
        source.ensure_unchanged()
        sha256 = files.save([Contents(saved, tuple(sorted(source.folders))).stored])
    # Those at the top say most about a large folder.
    first = heapq.nsmallest(limits.DATASET_SAMPLE, saved, key=lambda e: (e.path.count("/"), e.path))
    sample = [[entry.path, _outline(entry)] for entry in first]
    return DatasetVersion(sha256=sha256, file_count=len(saved), size=total, sample=sample)


def _outline(entry: File) -> str:
    with store().open(entry.sha256) as stored:
        return storable(outline_of(entry.path, stored.read(SAMPLE_BYTES)))


@writing()
def set_confidential(name: str, is_confidential: bool) -> None:
    _set_confidential(_named(name), is_confidential)


def _set_confidential(dataset: Dataset, is_confidential: bool) -> None:
    if dataset.is_confidential == is_confidential:
        return
    dataset.is_confidential = is_confidential
    dataset.save(update_fields=["is_confidential"])
    _record(EventKind.DATASET_MARKED if is_confidential else EventKind.DATASET_UNMARKED, dataset)
    for session in _open_sessions(dataset) if is_confidential else ():
        # Its running code, and whatever it has copied, would still come out unread.
        if not session.is_confidential:
            reason = f"The dataset {dataset.name!r} has been made confidential. Open a new session."
            endings.end_session(session, System.OPERATOR, reason)


@writing()
def grant(name: str, team: Team) -> None:
    ensure_may_add_to(System.OPERATOR, team)
    if not (dataset := _named(name)).teams.contains(team):
        dataset.teams.add(team)
        # The team sees nothing of the dataset from before this event.
        newest = datasets.stored().filter(dataset=dataset).latest("id")
        record(
            Entry(
                kind=EventKind.DATASET_GRANTED,
                by=System.OPERATOR,
                team=team.id,
                data={"dataset": dataset.id, "confidential": dataset.is_confidential}
                | {"files": newest.file_count, "bytes": newest.size},
                content={"name": dataset.name, "version": newest.sha256},
            )
        )


@writing()
def revoke(name: str, team: Team) -> bool:
    """False if the team had no grant."""
    if not (dataset := _named(name)).teams.contains(team):
        return False
    dataset.teams.remove(team)
    _record(EventKind.DATASET_REVOKED, dataset, team)
    reason = datasets.no_longer_there(dataset.name)
    for session in _open_sessions(dataset, team=team):
        for request in session.requests.filter(status__in=NOT_STARTED):
            endings.close(request, *NOT_STARTED, to=Status.REFUSED, reason=reason)
        if session.series:
            # Its agent cannot open another by itself, should the dataset come back.
            endings.end_session(session, System.OPERATOR, reason)
    return True


def remove(name: str) -> None:
    """Every version and every grant. The record keeps their names and hashes."""
    with _changing_files() as files:
        dataset = _named(name)
        versions = list(datasets.stored().filter(dataset=dataset))
        files.expect(*datasets.files_in({each.sha256 for each in versions}))
        with writing():
            for team in dataset.teams.all():
                revoke(name, team)
            _drop(dataset, versions, EventKind.DATASET_REMOVED)


def prune(name: str) -> int:
    """Removes the older versions that no open session has, and gives their number."""
    with _changing_files() as files:
        dataset = _named(name)
        *older, _ = datasets.stored().filter(dataset=dataset)
        # No session can come to have one of these, since a new one gets the newest.
        in_use = {pin.version for each in _open_sessions(dataset) for pin in each.pinned}
        if unused := [each for each in older if each.sha256 not in in_use]:
            files.expect(*datasets.files_in({each.sha256 for each in unused}))
            with writing():
                _drop(dataset, unused, EventKind.DATASET_PRUNED)
    return len(unused)


def _drop(dataset: Dataset, versions: Collection[DatasetVersion], kind: EventKind) -> None:
    pins = {(dataset.name, each.sha256) for each in versions}
    for rule in Retention.objects.exclude(hold_reason="").select_related("team"):
        used = rule.team.sessions.exclude(datasets=[]).values_list("datasets", flat=True)
        if any((pin["name"], pin["version"]) in pins for each in used for pin in each):
            raise Conflict(
                f"The team {rule.team.name} has used it and is under a legal hold, so nothing was "
                "removed. `mayrun dataset revoke` stops its use meanwhile."
            )
    ids = [each.id for each in versions]
    DatasetVersion.objects.filter(id__in=ids).update(is_removed=True, sample=[])
    _record(kind, dataset, versions=ids)
    wakeups.send_on_commit(wakeups.RUNS)


def delete_leftovers() -> None:
    """Of a command that was killed."""
    if SharedFiles.has_notes():
        with locks.exclusive(locks.SHARED_FILES, wait=False) as is_held:
            if is_held:
                _sweep(wait=False)


@contextmanager
def _changing_files() -> Iterator[SharedFiles]:
    """One command at a time. Afterwards, what it has noted and no version holds is deleted."""
    try:
        with locks.exclusive(locks.SHARED_FILES):
            try:
                yield SharedFiles()
            finally:
                _sweep(wait=True)
    except OSError as error:
        raise Unavailable(
            f"The console's store failed: {error.strerror or error}. "
            "`mayrun dataset list` shows what it has."
        ) from error


def _sweep(*, wait: bool) -> None:
    if SharedFiles.has_notes():
        with locks.exclusive(locks.STORED_FILES, wait=wait) as is_held:
            if is_held:
                SharedFiles().sweep(datasets.files_held())


def _named(name: str) -> Dataset:
    found = Dataset.objects.filter(name=fold_name(name), versions__is_removed=False).first()
    if found is None:
        raise Invalid(f"There is no dataset {name!r}. See `mayrun dataset list`.")
    return found


def _open_sessions(dataset: Dataset, **filters: object) -> list[Session]:
    found = Session.objects.filter(ended_at=None, **filters).exclude(datasets=[])
    return [each for each in found if dataset.name in each.dataset_names]


def _record(kind: EventKind, dataset: Dataset, team: Team | None = None, **data: object) -> None:
    record(
        Entry(
            kind=kind,
            by=System.OPERATOR,
            team=team.id if team else None,
            data={"dataset": dataset.id, **data},
            content={"name": dataset.name},
        )
    )
