"""What a model is told before it writes any code: its files, its packages, and the rules."""

import heapq
from collections.abc import Iterator

from approvals.models import ProfileVersion, SelfTest, Session
from approvals.queries import datasets
from approvals.queries.answers import confidential_outline, how_to_ask
from approvals.queries.masks import Mask
from sandbox.inventory import default_packages, main_packages
from sandbox.manifest import Owner
from sandbox.notices import size
from sandbox.profiles import DEFAULT_IMAGE, Profile

FILES_NAMED = 20
NAME_LENGTH = 100
# Most models learnt an older one, and these two habits fail in silence.
_PANDAS_3 = (
    "pandas is version 3: text has dtype str, not object, "
    "and `inplace=True` on a column does nothing."
)


def instructions_for(session: Session) -> str:
    version = ProfileVersion.current(session.profile_name)
    lines = [
        _files(session),
        *_datasets(session),
        _packages(version),
        *_rules(session, version.profile),
        confidential_outline(session),
    ]
    return "\n".join(filter(None, lines))


def _files(session: Session) -> str:
    files = session.manifest_at(session.workspace).files
    if not files:
        rest = " but for its datasets" * bool(session.datasets)
        return f"Code runs in a sandbox, whose current folder starts empty{rest}."
    # Those at the top say most about a large folder.
    first = heapq.nsmallest(FILES_NAMED, files, key=lambda e: (e.path.count("/"), e.path))
    names = Mask(session).names([entry.path for entry in first])
    listed = [
        repr(name[:NAME_LENGTH]) + " (yours to change)" * (entry.owner is Owner.WRITABLE)
        for name, entry in zip(names, first, strict=True)
    ]
    more = f" and {len(files) - len(first):,} more" * (len(files) > len(first))
    return f"Code runs in a sandbox, whose current folder has: {', '.join(listed)}{more}."


def _datasets(session: Session) -> Iterator[str]:
    versions = datasets.versions_of(session)
    for pin in session.pinned:
        version = versions[pin.name]
        paths = [path for path, _ in version.sample[: FILES_NAMED // len(versions)]]
        listed = ", ".join(repr(name[:NAME_LENGTH]) for name in Mask(session).names(paths))
        more = f" and {version.file_count - len(paths):,} more" * (version.file_count > len(paths))
        yield f"{pin.folder}/ is read-only, and has {datasets.amount_of(version)}: {listed}{more}."
    if versions:
        yield (
            "Datasets are on disk and may be larger than memory. "
            "Query large files where they are, or read them in parts."
        )


def _packages(version: ProfileVersion) -> str:
    """A profile may not have been tested yet. Only the usual image's contents are then known."""
    tests = SelfTest.objects.filter(profile=version).order_by("-id")
    packages = tests.values_list("packages", flat=True).first()
    if packages is None:
        is_usual = version.profile.image == DEFAULT_IMAGE and not version.profile.is_containerless
        if not is_usual:
            return "`pip list` shows the packages. Nothing can be installed."
        packages = default_packages()
    names = ", ".join(main_packages(packages)) or "only the standard library"
    is_new = any(package.startswith("pandas==3.") for package in packages)
    return f"Packages: {names}. Nothing can be installed." + f" {_PANDAS_3}" * is_new


def _rules(session: Session, profile: Profile) -> Iterator[str]:
    lasting = (
        "Files and variables last" if profile.keeps_state else "Files last, but not variables,"
    )
    memory = "" if profile.is_containerless else f" and {size(profile.limits.memory_mib)} of memory"
    yield (
        f"{lasting} from run to run. Use relative paths, print what you need to see, and save "
        f"results as new files. A run has {session.timeout} s{memory}."
    )
    if profile.network:
        yield f"There is no network unless you ask. {how_to_ask(profile.network.hosts)}"
    elif not profile.has_no_walls:
        yield "There is no network."
