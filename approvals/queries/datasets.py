"""Which datasets there are, and whether a session may still read its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Max, QuerySet
from django.template.defaultfilters import filesizeformat

from approvals import limits
from approvals.errors import Forbidden, Invalid, Unavailable
from approvals.files.datasets import contents_of
from approvals.files.tables import is_table
from approvals.models import DatasetVersion, Session, Team, Verdict
from approvals.policy.reach import is_script
from approvals.text import fold_name, head_and_tail
from sandbox.manifest import Entry, InvalidManifest, Kind, Manifest
from sandbox.profiles import Profile

CHOICES_LENGTH = 1_000
TABLES_KNOWN = 8


def stored() -> QuerySet[DatasetVersion]:
    return DatasetVersion.objects.filter(is_removed=False)


def stored_versions() -> set[str]:
    return set(stored().values_list("sha256", flat=True))


def newest_versions() -> QuerySet[DatasetVersion]:
    """What a new session would get of each dataset."""
    last = stored().order_by().values("dataset").annotate(last=Max("id")).values("last")
    return stored().filter(id__in=last).select_related("dataset").order_by("dataset__name")


def files_held(using: str = DEFAULT_DB_ALIAS) -> Iterator[str]:
    return files_in(set(stored().using(using).values_list("sha256", flat=True)))


def files_in(versions: Iterable[str]) -> Iterator[str]:
    """The hash of each version's list, and of its files. Some come more than once."""
    for version in versions:
        yield version
        # Verify reports a damaged list. It must not keep the rest from a backup or a removal.
        with suppress(FileNotFoundError, InvalidManifest):
            yield from (entry.sha256 for entry in contents_of(version).files)


class _Known(NamedTuple):
    # Python files and scripts. Both are in the order of their depth, and not all may be here.
    programs: list[Entry]
    tables: list[Entry]
    hashes: frozenset[str]
    by_path: dict[str, str]


@lru_cache(limits.DATASETS_A_SESSION)
def _known(version: str) -> _Known:
    files = contents_of(version).files
    by_depth = sorted(files, key=lambda entry: entry.path.count("/"))
    programs = (entry for entry in by_depth if entry.path.endswith(".py") or is_script(entry))
    tables = (entry for entry in by_depth if is_table(entry.path))
    return _Known(
        list(islice(programs, limits.DATASET_MODULES)),
        list(islice(tables, TABLES_KNOWN)),
        frozenset(entry.sha256 for entry in files),
        {entry.path: entry.sha256 for entry in files},
    )


def _known_if_stored(version: str) -> _Known | None:
    try:
        return _known(version)
    except (FileNotFoundError, InvalidManifest):
        return None
    except OSError as error:
        raise Unavailable("The stored files cannot be read just now. Try again.") from error


def modules_in(session: Session) -> dict[str, dict[str, str]]:
    """By each dataset's folder, the hash of each Python file and script by its path in there."""
    known = {pin.folder: _known_if_stored(pin.version) for pin in session.pinned}
    return {
        folder: {entry.path: entry.sha256 for entry in (each.programs if each else ())}
        for folder, each in known.items()
    }


def programs_under(verdict: Verdict, session: Session) -> dict[int, Entry]:
    """The datasets' files that an approval lets run. A key stays when another dataset goes."""
    allowed, found = set(verdict.modules), {}
    for place, pin in enumerate(session.pinned if allowed else ()):
        known = _known_if_stored(pin.version)
        numbered = enumerate(known.programs if known else (), place * limits.DATASET_MODULES)
        for number, entry in numbered:
            if entry.size and entry.sha256 in allowed:
                found[number] = replace(entry, path=f"{pin.folder}/{entry.path}")
    return found


def first_tables(session: Session) -> list[Entry]:
    known = filter(None, (_known_if_stored(pin.version) for pin in session.pinned))
    return [entry for each in known for entry in each.tables]


def read_lists(session: Session) -> None:
    """Call it before the write lock is taken, so that `copies_in` finds the lists in memory."""
    for pin in session.pinned:
        _known_if_stored(pin.version)


def hash_finder(session: Session) -> Callable[[str], str | None]:
    """Gives the hash of a dataset's file, by its path in the workspace."""
    known = {f"{pin.folder}/": _known_if_stored(pin.version) for pin in session.pinned}

    def hash_of(path: str) -> str | None:
        for folder, each in known.items():
            if each and path.startswith(folder):
                return each.by_path.get(path.removeprefix(folder))
        return None

    return hash_of


def copies_in(session: Session) -> Callable[[Entry], bool]:
    """Tests whether one of the session's datasets has a file's bytes, or nobody can tell now."""
    known = [_known_if_stored(pin.version) for pin in session.pinned]

    def may_be_a_copy(entry: Entry) -> bool:
        return bool(entry.size) and any(it is None or entry.sha256 in it.hashes for it in known)

    return may_be_a_copy


def amount_of(version: DatasetVersion) -> str:
    size = filesizeformat(version.size).replace("\xa0", " ")
    return f"{version.file_count:,} file{'s' * (version.file_count != 1)}, {size}"


def checked_names(names: Sequence[str]) -> list[str]:
    if len(folded := sorted(set(map(fold_name, names)))) > limits.DATASETS_A_SESSION:
        raise Invalid(f"A session takes up to {limits.DATASETS_A_SESSION} datasets.")
    return folded


def for_a_new_session(team: Team, names: Sequence[str], profile: Profile) -> list[DatasetVersion]:
    """The error is the same whether or not another team has a dataset of that name."""
    if not names:
        return []
    granted = {each.dataset.name: each for each in newest_versions().filter(dataset__teams=team)}
    if unknown := [name for name in names if name not in granted]:
        choices = head_and_tail(", ".join(granted), CHOICES_LENGTH, " … ") or "none"
        raise Forbidden(
            f"This team has no dataset {unknown[0][: limits.NAME_LENGTH]!r}. It has: {choices}. "
            "The console's operator adds and grants them with `mayrun dataset`."
        )
    if problem := _obstacle_in(profile):
        raise Invalid(problem)
    return [granted[name] for name in names]


def ensure_no_collision(session: Session, upload: Manifest) -> None:
    for pin in session.pinned:
        for entry in filter(None, map(upload.get, ("datasets", pin.folder))):
            if pin.is_in_the_way_of(entry.path, is_file=entry.kind is Kind.FILE):
                raise Invalid(
                    f"The input {entry.path!r} is in the way of the dataset at {pin.folder}/. "
                    "Rename it, or leave it behind with `exclude=`."
                )


def versions_of(session: Session) -> dict[str, DatasetVersion]:
    """By name, the versions that it was opened with, removed or not."""
    if not session.datasets:
        return {}
    rows = DatasetVersion.objects.filter(sha256__in=[each.version for each in session.pinned])
    rows = rows.select_related("dataset").order_by("-is_removed")
    by_pin = {(row.dataset.name, row.sha256): row for row in rows}
    return {each.name: by_pin[each.name, each.version] for each in session.pinned}


def obstacle(session: Session, profile: Profile) -> str:
    """Why none of its code may start. It asks nothing about a session with no datasets."""
    if not session.datasets:
        return ""
    granted = stored().filter(dataset__teams=session.team_id)
    rows = set(granted.values_list("dataset__name", "sha256"))
    lost = [each.name for each in session.pinned if (each.name, each.version) not in rows]
    return no_longer_there(lost[0]) if lost else _obstacle_in(profile)


def no_longer_there(name: str) -> str:
    return (
        f"This session's dataset {name!r} was removed, or its team may no longer read it. "
        "Tell the user: nothing more can run in this session."
    )


def _obstacle_in(profile: Profile) -> str:
    if profile.description.offers_datasets:
        return ""
    return (
        f"The profile {profile.name!r} cannot offer datasets, since its backend, "
        f"{profile.backend}, has no read-only disk for them. Use a Docker profile, or send the "
        "files as inputs."
    )
