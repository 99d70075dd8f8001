"""Tar streams into and out of the store. Nothing is ever extracted by name."""

import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

from approvals.errors import Invalid, TooLarge
from approvals.store import CHUNK_BYTES, TeamFiles
from sandbox.manifest import Entry, InvalidManifest, Kind, Manifest, check_path
from sandbox.profiles import MIB, Limits

MAX_HEADER_BYTES = 8192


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
        yield header.tobuf()
        yield from files.chunks(entry.sha256)
        yield bytes(-entry.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def store(stream: IO[bytes], files: TeamFiles, limits: Limits) -> Manifest:
    try:
        with tarfile.open(
            fileobj=stream, mode="r|", bufsize=CHUNK_BYTES, tarinfo=_Header
        ) as archive:
            manifest = Manifest.of(_entries(archive, files, limits))
    except (tarfile.TarError, RecursionError) as error:
        raise Invalid(f"The inputs are not a whole, uncompressed tar archive: {error}.") from None
    except InvalidManifest as error:
        raise Invalid(str(error)) from None
    return manifest


def _entries(archive: tarfile.TarFile, files: TeamFiles, limits: Limits) -> Iterator[Entry]:
    total = file_count = 0
    folders: set[str] = set()
    for number, member in enumerate(archive):
        if number > 2 * limits.files:
            raise TooLarge(f"The inputs hold more than {limits.files:,} files, the limit.")
        path = member.name.removeprefix("./")
        if path == ".":
            continue
        check_path(path)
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
            raise TooLarge(f"{path!r} is larger than {limits.file_mib} MiB, the limit for a file.")
        if total > limits.workspace_mib * MIB:
            raise TooLarge(f"The inputs are larger than {limits.workspace_mib} MiB, the limit.")
        sha256 = files.save(iter(partial(content.read, CHUNK_BYTES), b""))
        yield Entry(path, Kind.FILE, bool(member.mode & 0o100), member.size, sha256)
