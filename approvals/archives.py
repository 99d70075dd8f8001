"""Tar streams into and out of the store. Nothing is ever extracted by name."""

import tarfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

from approvals.errors import Invalid, TooLarge
from approvals.store import CHUNK_BYTES, TeamFiles
from sandbox.manifest import Entry, InvalidManifest, Kind, Manifest, check_path
from sandbox.profiles import MIB, Limits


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
        with tarfile.open(fileobj=stream, mode="r|", bufsize=CHUNK_BYTES) as archive:
            manifest = Manifest.of(_entries(archive, files, limits))
    except tarfile.TarError as error:
        raise Invalid(f"The inputs are not a whole, uncompressed tar archive: {error}.") from None
    except InvalidManifest as error:
        raise Invalid(str(error)) from None
    return manifest


def _entries(archive: tarfile.TarFile, files: TeamFiles, limits: Limits) -> Iterator[Entry]:
    total = 0
    counts = dict.fromkeys(Kind, 0)
    for member in archive:
        path = member.name.removeprefix("./")
        if path == ".":
            continue
        check_path(path)
        kind = Kind.FOLDER if member.isdir() else Kind.FILE
        counts[kind] += 1
        if counts[kind] > limits.files:
            raise TooLarge(f"The inputs hold more than {limits.files:,} {kind}s, the limit.")
        if kind is Kind.FOLDER:
            yield Entry(path, kind)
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
        yield Entry(path, kind, bool(member.mode & 0o100), member.size, sha256)
