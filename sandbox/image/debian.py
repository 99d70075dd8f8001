"""A base image made of Debian's packages, for machines that reach no registry.

apt fetches into a private folder, and the packages are unpacked from archive to archive. So this
needs no root, runs no package script, and leaves the host's own apt state alone.
"""

import io
import os
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from sandbox.image.builder import ImageBuildFailed, run_tool

SUITE = "bookworm"  # the release whose Python is 3.11
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
DEFAULT_MIRROR = "http://deb.debian.org"
# What the official Python image starts with. usr-is-merged stands in for usrmerge and its Perl.
PACKAGES = ("?essential", "usr-is-merged", "mawk", "python-is-python3", "python3-distutils")
NOT_FETCHED = (
    "Debian's packages could not be fetched. Check the network, or set MAYRUN_DEBIAN_MIRROR."
)

# The lists are about 10 MB, and `apt-get update` can stall for good.
LISTS_SECONDS = 600

_MERGED_INTO_USR = ("bin", "sbin", "lib", "lib64")
_LEFT_OUT = ("usr/share/man/", "usr/share/info/", "usr/share/locale/")
# What the packages' own install scripts would have made.
_LINKS = {
    **{folder: f"usr/{folder}" for folder in _MERGED_INTO_USR},
    "usr/bin/awk": "mawk",
    "usr/bin/which": "which.debianutils",
    "etc/passwd": "../usr/share/base-passwd/passwd.master",
    "etc/group": "../usr/share/base-passwd/group.master",
    "etc/nsswitch.conf": "../usr/share/libc-bin/nsswitch.conf",
    "etc/localtime": "../usr/share/zoneinfo/Etc/UTC",
}


def mirror() -> str:
    return os.environ.get("MAYRUN_DEBIAN_MIRROR", DEFAULT_MIRROR).rstrip("/")


def write_root_filesystem(
    target: Path, architecture: str, scratch: Path, packages: Sequence[str]
) -> None:
    archives = download_packages(packages, architecture, scratch)
    with tarfile.open(target, "w") as root:
        written = {"."}
        for archive in archives:
            _add_package(root, archive, written)
        for name, destination in _LINKS.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, destination
            root.addfile(link)


def download_packages(names: Sequence[str], architecture: str, folder: Path) -> list[Path]:
    """Fetch packages and all that they depend on, with their signatures checked."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise ImageBuildFailed(
            "A base made of Debian's packages needs apt, which this machine lacks. "
            "Let Docker reach a registry, or load an image with Python 3.11 and use it as the base."
        )
    if not KEYRING.exists():
        raise ImageBuildFailed(
            "Debian's signing keys are missing. Run `apt-get install debian-archive-keyring`."
        )
    env = os.environ | {"APT_CONFIG": str(_write_apt_settings(folder, architecture))}
    apt = ["apt-get", "--config-file", env["APT_CONFIG"], "--yes"]
    run_tool(
        [*apt, "update", "--error-on=any"], failure=NOT_FETCHED, env=env, seconds=LISTS_SECONDS
    )
    run_tool([*apt, "install", "--download-only", *names], failure=NOT_FETCHED, env=env)
    return sorted((folder / "cache/archives").glob("*.deb"))


def _write_apt_settings(folder: Path, architecture: str) -> Path:
    for name in ("state/lists/partial", "cache/archives/partial", "empty"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(
        f"deb [signed-by={KEYRING}] {mirror()}/debian {SUITE} main\n"
        f"deb [signed-by={KEYRING}] {mirror()}/debian-security {SUITE}-security main\n"
    )
    # The host's proxy settings still apply. Its hooks, which would touch its own state, do not.
    settings = folder / "apt.conf"
    settings.write_text(f"""
        Dir::State "{folder}/state";
        Dir::State::status "{folder}/status";
        Dir::Cache "{folder}/cache";
        Dir::Log "{folder}/state";
        Dir::Etc::sourcelist "{folder}/sources.list";
        Dir::Etc::sourceparts "{folder}/empty";
        Dir::Etc::preferences "{folder}/status";
        Dir::Etc::preferencesparts "{folder}/empty";
        APT::Architecture "{architecture}";
        APT::Install-Recommends "false";
        Acquire::Languages "none";
        Acquire::Retries "3";
        Acquire::Retries::Delay "false";
        #clear APT::Architectures;
        #clear APT::Default-Release;
        #clear APT::Update;
        #clear Acquire::IndexTargets::deb::DEP-11;
        #clear DPkg;
    """)
    return settings


def _add_package(root: tarfile.TarFile, archive: Path, written: set[str]) -> None:
    failure = f"{archive.name} could not be unpacked. Build again."
    contents = run_tool(["dpkg-deb", "--fsys-tarfile", archive], failure=failure)
    with tarfile.open(fileobj=io.BytesIO(contents)) as package:
        for member in package:
            member.name = _merged_path(member.name)
            if member.name in written or member.name.startswith(_LEFT_OUT):
                continue
            written.add(member.name)
            if member.islnk():
                member.linkname = _merged_path(member.linkname)
            root.addfile(member, package.extractfile(member) if member.isfile() else None)
    # Vulnerability scanners look here in images that have no package database.
    control = run_tool(["dpkg-deb", "--field", archive], failure=failure)
    record = tarfile.TarInfo(f"var/lib/dpkg/status.d/{archive.name.partition('_')[0]}")
    record.size = len(control)
    root.addfile(record, io.BytesIO(control))


def _merged_path(name: str) -> str:
    path = str(PurePosixPath(name))
    return f"usr/{path}" if path.partition("/")[0] in _MERGED_INTO_USR else path
