"""How a request ended, for the caller and in words for a model."""

import io
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import InitVar, dataclass, field

from mayrun._connection import Address, Connection
from mayrun._models import RAN

FILES_NAMED = 10
# For the names of written and deleted files together.
FILE_NAMES_LENGTH = 490
# Leaves room, within 20,000, for the lines that `for_the_model` adds.
OUTPUT_LENGTH = 19_400
CUT = "\n[… the middle is cut …]\n"


@dataclass(frozen=True)
class File:
    """A file that a run made or changed."""

    path: str
    size: int
    sha256: str
    # No field, so that the token is in nothing that `asdict` or pydantic makes of a result.
    source: InitVar[tuple[Address, str]]

    def __post_init__(self, source: tuple[Address, str]) -> None:
        vars(self)["_source"] = source

    async def read(self) -> bytes:
        """Fetch it from the console. This works after the session has ended, too."""
        content, (address, session_path) = io.BytesIO(), vars(self)["_source"]
        async with aclosing(await Connection.to(address)) as connection:
            await connection.download(f"{session_path}/files/{self.sha256}", content)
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
    # By path, what a model is told in place of a name that holds a sensitive value.
    _masked_names: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Why there is no result yet, if the console is away or is limiting calls. Asking again is safe.
    _passing_fault: str = field(default="", repr=False)


def masked(note: str, names: Mapping[str, str]) -> str:
    for path in sorted(names, key=len, reverse=True) if note else ():
        note = note.replace(path, names[path])
    return note


def with_notes(output: str, notes: Sequence[str]) -> str:
    """The client's own notes come last. Long output gives up more of its middle for them."""
    added = "\n".join(filter(None, notes))
    room = max(OUTPUT_LENGTH - len(added) - len(CUT), 2)
    if added and len(output) > room:
        output = output[: room // 2] + CUT + output[-(room // 2) :]
    return "\n".join(filter(None, [output, added]))


def for_the_model(result: Result) -> str:
    if result.status not in RAN or result._is_refused:  # noqa: SLF001
        return result.output
    parts = [result.output.rstrip("\n") or "The code ran and printed nothing."]
    if result.status == "finished" and result.exit_code:
        parts.append(f"The code failed with exit status {result.exit_code}.")
    changes = {"written": list(result.files), "deleted": list(result.deleted)}
    for verb, paths in changes.items():
        if names := [result._masked_names.get(path, path) for path in paths]:  # noqa: SLF001
            more = f" and {len(names) - FILES_NAMED:,} more" if len(names) > FILES_NAMED else ""
            room = FILE_NAMES_LENGTH // sum(map(bool, changes.values()))
            parts.append(f"Files {verb}: {', '.join(names[:FILES_NAMED])[:room]}{more}")
    return "\n".join(parts)


def files_for_the_model(result: Result) -> list[File]:
    """The written files that `for_the_model` may name as they are."""
    if result.status not in RAN or result._is_refused:  # noqa: SLF001
        return []
    return [file for path, file in result.files.items() if path not in result._masked_names]  # noqa: SLF001
