"""Which datasets there are, and whether a session may still read its own."""

from collections.abc import Iterator

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Max, QuerySet

from approvals.files.datasets import contents_of
from approvals.models import DatasetVersion, Session
from sandbox.profiles import Profile


def stored() -> QuerySet[DatasetVersion]:
    return DatasetVersion.objects.filter(is_removed=False)


def stored_versions() -> set[str]:
    return set(stored().values_list("sha256", flat=True))


def newest_versions() -> QuerySet[DatasetVersion]:
    """What a new session would get of each dataset."""
    last = stored().order_by().values("dataset").annotate(last=Max("id")).values("last")
    return stored().filter(id__in=last).select_related("dataset").order_by("dataset__name")


def files_held(using: str = DEFAULT_DB_ALIAS) -> Iterator[str]:
    """The hash of each stored version's list, and of its files. Some come more than once."""
    for version in set(stored().using(using).values_list("sha256", flat=True)):
        yield version
        yield from (entry.sha256 for entry in contents_of(version).files)


def versions_of(session: Session) -> dict[str, DatasetVersion]:
    """By name, the versions that it was opened with, removed or not."""
    if not session.datasets:
        return {}
    rows = DatasetVersion.objects.filter(sha256__in=[each.version for each in session.pinned])
    by_pin = {(row.dataset.name, row.sha256): row for row in rows.select_related("dataset")}
    return {each.name: by_pin[each.name, each.version] for each in session.pinned}


def obstacle(session: Session, profile: Profile) -> str:
    """Why none of its code may start. It asks nothing about a session with no datasets."""
    if not session.datasets:
        return ""
    granted = stored().filter(dataset__teams=session.team_id)
    rows = set(granted.values_list("dataset__name", "sha256"))
    lost = [each.name for each in session.pinned if (each.name, each.version) not in rows]
    return no_longer_there(lost[0]) if lost else obstacle_in(profile)


def no_longer_there(name: str) -> str:
    return (
        f"This session's dataset {name!r} was removed, or its team may no longer read it. "
        "Tell the user: nothing more can run in this session."
    )


def obstacle_in(profile: Profile) -> str:
    if getattr(profile.description, "offers_datasets", False):
        return ""
    return (
        f"The profile {profile.name!r} cannot offer datasets, since its backend, "
        f"{profile.backend}, has no read-only disk for them. Use a Docker profile, or send the "
        "files as inputs."
    )
