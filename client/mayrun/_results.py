import io
from collections.abc import Mapping
from dataclasses import dataclass, field

from mayrun._connection import Address, Connection


@dataclass(frozen=True)
class File:
    """A file that a run made or changed."""

    path: str
    size: int
    sha256: str
    _address: Address = field(repr=False, compare=False)
    _session_path: str = field(repr=False, compare=False)

    async def read(self) -> bytes:
        """Fetch it from the console. This works after the session has ended, too."""
        content = io.BytesIO()
        connection = await Connection.to(self._address)
        try:
            await connection.download(f"{self._session_path}/files/{self.sha256}", content)
        finally:
            await connection.close()
        return content.getvalue()


@dataclass(frozen=True)
class Result:
    """How it ended. `exit_code` is 0 only if the code succeeded and its changes were kept."""

    status: str
    exit_code: int
    output: str
    files: Mapping[str, File] = field(default_factory=dict)
    deleted: tuple[str, ...] = ()
    url: str | None = None
    # work_dir could not take the changes, so `files` are only in the console.
    _is_refused: bool = field(default=False, repr=False)
