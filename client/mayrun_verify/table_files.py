"""The cells of the table of requests that list files. docs/reference/table.md defines them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from mayrun_verify.spreadsheets import CELL_LENGTH

# Takes a manifest's hash. Gives its files in any order, or None if the list is withheld. With
# another's hash too, it may leave out files that the two share, the same ones either way round.
FilesIn = Callable[[str, str | None], Iterable[Mapping[str, Any]] | None]
Files = dict[str, Mapping[str, Any]]

# No cell could name more, so a larger workspace is not listed.
MOST_FILES = 1_000
TOO_MANY = f"(more than {MOST_FILES:,} files)"
WITHHELD = "(withheld)"
NOT_KNOWN = "(not known)"
MAYBE_OTHERS = "(and maybe others)"
# A cell's lines leave room for the notes that can follow them.
_LINES_LENGTH = CELL_LENGTH - 100


class Workspaces:
    """Reads each of one request's workspaces once."""

    def __init__(self, files_in: FilesIn) -> None:
        self._files_in = files_in
        self._read: dict[str, Files | str] = {}

    def names(self, manifest: str) -> str:
        files = self._files(manifest)
        return files if isinstance(files, str) else listed(map(one_line, files), len(files))

    def hashes(self, manifest: str) -> str:
        files = self._files(manifest)
        return files if isinstance(files, str) else listed(map(hashed, files.values()), len(files))

    def changes(self, found: str, left: str) -> str:
        if found == left:
            return ""
        before, after = self._files(found), self._files(left)
        if WITHHELD in (before, after):
            return WITHHELD
        if isinstance(before, str) or isinstance(after, str):
            before, after = self._apart(found, left), self._apart(left, found)
        lines = list(_changes(before, after))
        return listed(lines, len(lines))

    def _apart(self, manifest: str, other: str) -> Files:
        return {file["path"]: file for file in self._files_in(manifest, other) or ()}

    def _files(self, manifest: str) -> Files | str:
        """By path, in order. Or else the note that stands in for them."""
        if manifest not in self._read:
            self._read[manifest] = _by_path(self._files_in(manifest, None))
        return self._read[manifest]


def opened_cell(opened: Mapping[str, Any]) -> str:
    lines = listed(map(hashed, opened["files"]), len(opened["files"]))
    return lines if opened["complete"] else "\n".join(filter(None, [lines, MAYBE_OTHERS]))


def listed(lines: Iterable[str], count: int) -> str:
    """As many whole lines as a cell holds."""
    kept, length = list[str](), 0
    for line in lines:
        if (length := length + len(line) + 1) > _LINES_LENGTH:
            kept.append(f"(and {count - len(kept):,} more)")
            break
        kept.append(line)
    return "\n".join(kept)


def hashed(file: Mapping[str, Any]) -> str:
    return f"{file['sha256']}  {one_line(file['path'])}"


def one_line(path: str) -> str:
    """A name must not pass for another file's line, nor for a note."""
    line = path.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
    return f"./{line}" if is_note(line) else line


def is_note(line: str) -> bool:
    return line.startswith("(")


def _by_path(files: Iterable[Mapping[str, Any]] | None) -> Files | str:
    if files is None:
        return WITHHELD
    some = list(islice(files, MOST_FILES + 1))
    if len(some) > MOST_FILES:
        return TOO_MANY
    return {file["path"]: file for file in sorted(some, key=lambda file: file["path"])}


def _changes(before: Files, after: Files) -> Iterator[str]:
    for path in sorted(before.keys() | after.keys()):
        old, new = before.get(path), after.get(path)
        if old and not new:
            yield f"deleted  {hashed(old)}"
        elif new and not old:
            yield f"added  {hashed(new)}"
        elif old and new and any(old.get(key) != new.get(key) for key in ("sha256", "executable")):
            yield f"changed  {hashed(new)}"
