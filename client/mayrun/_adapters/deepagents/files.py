"""The console's file API: an operation goes out as blocks, and its reply comes back as text."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mayrun._adapters.deepagents.steps import Steps
from mayrun._errors import MayrunError
from mayrun._gateway import Gateway
from mayrun._models import Block, Context

VERSION = 1
WORKSPACE = "/workspace"
# In bytes. Longer content goes up by itself, and its request has only the hash.
INLINE_BYTES = 64 * 1024
# Of a file that can leave only as masked text.
MASKED_PAGES = 50

_FACTS = re.compile(rf'^\{{"version": {VERSION}\b.*\}}$', re.MULTILINE)
_ROW = re.compile(r'(?:("(?:[^"\\]|\\.)*") )?(\d+|folder)(?:: (.*))?')
_STRUCK = "[struck by a reviewer]"
_CUT = "[… the middle is cut …]"
_NOT_KEPT = "A reviewer struck some of its changes"


class Failed(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Row:
    # Relative to the workspace. A read's rows have none.
    path: str
    # A line's number or a file's size. None for a folder.
    number: int | None
    text: str


@dataclass(frozen=True)
class Reply:
    facts: dict[str, Any]
    rows: list[Row]
    # Whether rows were struck or cut out.
    has_gaps: bool

    @property
    def is_partial(self) -> bool:
        return self.has_gaps or bool(self.facts.get("truncated"))


class Files:
    """Each method raises Failed."""

    def __init__(self, gateway: Gateway, steps: Steps) -> None:
        self._gateway, self._steps = gateway, steps
        self._notes: list[str] = []

    def take_notes(self) -> list[str]:
        """What people and the console said besides. Most results have no place for that."""
        notes, self._notes = self._notes, []
        return notes

    async def ask(self, operation: str, path: str, *texts: str, **options: object) -> Reply:
        fields = {"version": VERSION, "operation": operation, "path": inside(path)} | options
        blocks = [Block("file", json.dumps(fields, ensure_ascii=False))]
        blocks += [Block("text", text) for text in texts]
        result = await self._steps.send(blocks, Context(), joins=False)
        # A person's note comes before it, and could quote one. No row starts like it.
        found = list(_FACTS.finditer(result.output))
        if result.status != "finished" or not found:
            raise Failed("refused", result.output or f"It ended as {result.status}.")
        line = found[-1]
        facts, after = json.loads(line[0]), _without_a_cut(result.output[line.end() :].split("\n"))
        notes = [result.output[: line.start()].strip()]
        notes += [text for text in after if text != _STRUCK and not _ROW.fullmatch(text)]
        if result.exit_code or _NOT_KEPT in notes[0]:
            words = "\n".join(filter(None, [facts.get("message"), *notes]))
            raise Failed(facts.get("error", "refused"), words)
        self._notes += filter(None, notes)
        return Reply(facts, list(_rows(after)), has_gaps=_STRUCK in after)

    async def write(self, path: str, content: bytes, *, overwrite: bool) -> None:
        inside(path)
        if (text := _as_inline_text(content)) is not None:
            await self.ask("write", path, text, overwrite=overwrite)
            return
        try:
            sha256 = await self._gateway.store(content).result()
        except MayrunError as error:
            raise Failed("refused", str(error)) from None
        await self.ask("write", path, sha256=sha256, overwrite=overwrite)

    async def download(self, path: str) -> bytes:
        """Middleware puts what it downloads in the prompt, so text with values comes masked."""
        try:
            return await self.content_of(await self.ask("download", path))
        except Failed as failure:
            if failure.code not in ("sensitive", "withheld"):
                raise
            if (text := await self._masked_text(path)) is None:
                raise
        return text.encode()

    async def content_of(self, reply: Reply) -> bytes:
        try:
            return await self._gateway.fetch(reply.facts["sha256"]).result()
        except MayrunError as error:
            raise Failed("refused", str(error)) from None

    async def _masked_text(self, path: str) -> str | None:
        """None unless it can be had whole."""
        lines: list[str] = []
        for _ in range(MASKED_PAGES):
            try:
                page = await self.ask("read", path, offset=len(lines))
            except Failed as failure:
                if failure.code == "refused":
                    raise
                return None
            numbers = range(len(lines) + 1, len(lines) + len(page.rows) + 1)
            if page.is_partial or [row.number for row in page.rows] != list(numbers):
                return None
            lines += [row.text for row in page.rows]
            if len(lines) == page.facts.get("lines"):
                return "\n".join(lines) + "\n" * bool(page.facts["ends_a_line"])
        return None


def inside(path: str) -> str:
    """A file has one name, the same for `execute` as for the file tools."""
    plain = posixpath.normpath(f"/{path.lstrip('/')}")
    if path.startswith("/") and f"{plain}/".startswith(f"{WORKSPACE}/"):
        return plain[len(WORKSPACE) + 1 :]
    wanted = posixpath.normpath(WORKSPACE + plain.removeprefix(WORKSPACE))
    raise Failed("outside", f"All files are under {WORKSPACE}. Use a path such as {wanted}")


def _as_inline_text(content: bytes) -> str | None:
    try:
        return content.decode() if len(content) <= INLINE_BYTES and b"\0" not in content else None
    except UnicodeDecodeError:
        return None


def _without_a_cut(lines: list[str]) -> list[str]:
    """A long note takes its room from the rows, and the cut leaves half of one on each side."""
    if _CUT not in lines:
        return lines
    at = lines.index(_CUT)
    return [*lines[: at - 1], _STRUCK, *lines[at + 2 :]]


def _rows(lines: list[str]) -> Iterator[Row]:
    for row in filter(None, map(_ROW.fullmatch, lines)):
        number = None if row[2] == "folder" else int(row[2])
        yield Row(json.loads(row[1] or '""'), number, row[3] or "")
