"""Tar streams into and out of the store. Nothing is ever extracted by name."""

import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

from approvals.errors import Invalid, TooLarge
from approvals.files.store import CHUNK_BYTES, TeamFiles
from sandbox.manifest import MAX_TIME, Entry, InvalidManifest, Kind, Manifest, check_path
from sandbox.profiles import MIB, Limits

_USE_A_DATASET = "Large data can be a dataset: see `mayrun dataset add`."
MAX_HEADER_BYTES = 8192
# A member with this pax header stands for the removal of its path.
DELETED = "MAYRUN.deleted"


@dataclass(frozen=True)
class Upload:
    manifest: Manifest
    deleted: frozenset[str] = frozenset()


class _Header(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It would read an extended header of any size whole."""
        if self.issparse() or (not self.isreg() and self.size > MAX_HEADER_BYTES):
            raise Invalid("The inputs hold a sparse file or an oversized tar header.")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def pack(entries: Iterable[Entry], files: TeamFiles) -> Iterator[bytes]:
    for entry in entries:
        header = tarfile.TarInfo(entry.path)
        header.size = entry.size
        header.mode = 0o755 if entry.executable else 0o644
        header.mtime = entry.modified / 1e6
        yield header.tobuf()
        yield from files.chunks(entry.sha256)
        yield bytes(-entry.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def store(stream: IO[bytes], files: TeamFiles, limits: Limits) -> Upload:
    deleted: set[str] = set()
    try:
        with (
            tarfile.open(
                fileobj=stream, mode="r|", bufsize=CHUNK_BYTES, tarinfo=_Header
            ) as archive,
            files.together(),
        ):
            manifest = Manifest.of(
                _entries(_present(archive, deleted, limits), archive, files, limits)
            )
    except (tarfile.TarError, RecursionError) as error:
        raise Invalid(f"The inputs are not a whole, uncompressed tar archive: {error}.") from None
    except InvalidManifest as error:
        raise Invalid(str(error)) from None
    return Upload(manifest, frozenset(deleted))


def _present(
    archive: tarfile.TarFile, deleted: set[str], limits: Limits
) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """The members to keep, by path. It adds the others to `deleted`."""
    for number, member in enumerate(archive):
        if number > 4 * limits.files:
            raise TooLarge(f"The inputs hold more than {limits.files:,} files, the limit.")
        if (path := member.name.removeprefix("./")) == ".":
            continue
        check_path(path)
        if DELETED in member.pax_headers:
            deleted.add(path)
        else:
            yield path, member


def _entries(
    members: Iterable[tuple[str, tarfile.TarInfo]],
    archive: tarfile.TarFile,
    files: TeamFiles,
    limits: Limits,
) -> Iterator[Entry]:
    total = file_count = 0
    folders: set[str] = set()
    for path, member in members:
        folder = path if member.isdir() else posixpath.dirname(path)
        while folder and folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
        file_count += not member.isdir()
        if max(file_count, len(folders)) > limits.files:
            raise TooLarge(f"The inputs hold over {limits.files:,} files or folders, the limit.")
        if member.isdir():
            yield Entry(path, Kind.FOLDER)
            continue
        content = archive.extractfile(member) if member.isreg() else None
        if content is None:
            raise Invalid(f"{path!r} is a link or a special file. Send only files and folders.")
        total += member.size
        if member.size > limits.file_mib * MIB:
            cause = f"{path!r} is larger than {limits.file_mib} MiB, the limit for a file."
            raise TooLarge(f"{cause} {_USE_A_DATASET}")
        if total > limits.workspace_mib * MIB:
            cause = f"The inputs are larger than {limits.workspace_mib} MiB, the limit."
            raise TooLarge(f"{cause} {_USE_A_DATASET}")
        sha256 = files.save(iter(partial(content.read, CHUNK_BYTES), b""))
        # In this order, a time that is not a number counts as unknown.
        modified = round(min(max(0, member.mtime * 1e6), MAX_TIME))
        yield Entry(path, Kind.FILE, bool(member.mode & 0o100), member.size, sha256, modified)
