"""Compares datasets, their grants and their stored files with the events that recorded them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from approvals.audit import entries
from approvals.audit.checks import Damage, Progress, compare
from approvals.audit.stored import Stored, in_order
from approvals.files.datasets import contents_of, store
from approvals.models import Dataset, DatasetVersion, Event, EventKind
from approvals.queries import datasets
from sandbox.manifest import InvalidManifest


def check_all(progress: Progress) -> None:
    _check_versions()
    _check_rights()
    _check_files(progress)


def _check_versions() -> None:
    added = _events(EventKind.DATASET_VERSION_ADDED)
    removals = _events(EventKind.DATASET_PRUNED, EventKind.DATASET_REMOVED)
    removed = {each for event in removals for each in event.fields["data"]["versions"]}
    for version, event in zip_longest(DatasetVersion.objects.select_related("dataset"), added):
        entry = entries.dataset_version_added(version) if version else None
        if entry and event and version.is_removed and not version.sample:
            entry = replace(entry, content=entry.content | {"sample": event.content["sample"]})
        compare(entry, event, "a dataset")
    if removed != set(DatasetVersion.objects.filter(is_removed=True).values_list("id", flat=True)):
        raise Damage("The versions of datasets that were removed are not the recorded ones.")


def _check_rights() -> None:
    marked = _in_force(EventKind.DATASET_MARKED, EventKind.DATASET_UNMARKED)
    grants = _in_force(EventKind.DATASET_GRANTED, EventKind.DATASET_REVOKED)
    if marked != {(each.id, None) for each in Dataset.objects.filter(is_confidential=True)}:
        raise Damage("The datasets that are confidential are not the recorded ones.")
    if grants != set(Dataset.teams.through.objects.values_list("dataset_id", "team_id")):
        raise Damage("The teams that may read datasets are not the recorded ones.")


def _in_force(given: EventKind, taken_back: EventKind) -> set[tuple[int, int | None]]:
    """Each dataset, with the team that its events are about."""
    events = (event.fields for event in _events(given, taken_back))
    last = {(each["data"]["dataset"], each["team"]): each["kind"] for each in events}
    return {subject for subject, kind in last.items() if kind == given}


def _events(*kinds: EventKind) -> Iterator[Stored]:
    return in_order(Event.objects.filter(kind__in=kinds))


def _check_files(progress: Progress) -> None:
    versions, files = list(datasets.stored().select_related("dataset")), store()
    done, total = 0, sum(version.file_count for version in versions)
    intact: set[str] = set()
    for version in versions:
        subject = f"the dataset {version.dataset.name}, version {version.sha256},"
        try:
            contents = contents_of(version.sha256)
        except (FileNotFoundError, InvalidManifest):
            raise Damage(f"The list of files of {subject} is altered or missing.") from None
        for entry in contents.files:
            if entry.sha256 not in intact and not files.is_intact(entry.sha256):
                raise Damage(f"The file {entry.path!r} of {subject} is altered or missing.")
            intact.add(entry.sha256)
            progress("files of datasets", done := done + 1, total)
