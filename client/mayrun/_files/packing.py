"""The archive that an upload sends."""

import os
import tarfile
from dataclasses import dataclass, field
from typing import IO

from mayrun._errors import MayrunError
from mayrun._files.disk import SECOND
from mayrun._files.scanning import Source
from mayrun._reports import Limits


@dataclass(frozen=True)
class Upload:
    """All by path in the workspace."""

    from_work_dir: dict[str, Source] = field(default_factory=dict)
    from_outside: dict[str, Source] = field(default_factory=dict)
    deleted: frozenset[str] = frozenset()
    # The inputs that are at the top of work_dir.
    named: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.from_work_dir or self.from_outside or self.deleted)


def pack(upload: Upload, limits: Limits, archive: IO[bytes]) -> None:
    sources = upload.from_work_dir | upload.from_outside
    _check_sizes([source for source in sources.values() if source.stamp.is_file], limits)
    try:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name in sorted(upload.deleted, reverse=True):
                member = tarfile.TarInfo(name)
                member.pax_headers = {"MAYRUN.deleted": "1"}
                tar.addfile(member)
            for name in sorted(sources):
                _add(tar, name, sources[name])
    except OSError as error:
        raise MayrunError(f"An input cannot be read: {error}.") from None


def _add(tar: tarfile.TarFile, name: str, source: Source) -> None:
    member = tarfile.TarInfo(name)
    if source.stamp.is_folder:
        member.type = tarfile.DIRTYPE
        tar.addfile(member)
        return
    with source.path.open("rb") as file:
        found = os.fstat(file.fileno())
        member.size, member.mode = found.st_size, found.st_mode & 0o777
        seconds, rest = divmod(max(found.st_mtime_ns, 0), SECOND)
        member.pax_headers = {"mtime": f"{seconds}.{rest // 1000:06}"}
        tar.addfile(member, file)


def _check_sizes(files: list[Source], limits: Limits) -> None:
    advice = "Move what is not needed, or leave it behind with `exclude=`."
    if len(files) > limits.files:
        raise MayrunError(
            f"There are {len(files):,} input files. The limit is {limits.files:,}. {advice}"
        )
    for file in files:
        if file.stamp.size > limits.file_bytes:
            raise MayrunError(
                f"{file.path} is larger than {limits.file_bytes >> 20} MiB, the limit. {advice}"
            )
    if sum(file.stamp.size for file in files) > limits.workspace_bytes:
        raise MayrunError(
            f"The inputs total over {limits.workspace_bytes >> 20} MiB, the limit. {advice}"
        )
