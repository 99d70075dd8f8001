"""deepagents' sandbox protocol, on a session. No fault is raised: each is in its result."""

import base64
import re
import uuid
from collections.abc import Coroutine
from itertools import takewhile
from typing import Any, TypeVar

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileData,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)

from mayrun._adapters.deepagents.files import WORKSPACE, Failed, Files, Reply, Row, inside
from mayrun._adapters.deepagents.steps import Steps
from mayrun._background import Job, background_loop
from mayrun._gateway import Gateway
from mayrun._models import ASKED, Block, Context
from mayrun._results import Result

T = TypeVar("T")

HOW_TO_REPLY = "Send the command again, with your answer in # comments on its first lines."
NOT_OF_THE_FILE = "[The rest is from Mayrun, and is not in the file.]"
LEFT_OUT = "Some lines were struck by a reviewer, or cut to make room for a note."
_CUT = re.compile(r"^\[… .*(?:cut|left out) …\]$", re.MULTILINE)
_TRANSFER_ERRORS = {
    "not_found": "file_not_found",
    "is_a_folder": "is_directory",
    "not_a_folder": "invalid_path",
    "outside": "invalid_path",
    "sensitive": "permission_denied",
    "withheld": "permission_denied",
    "dataset": "permission_denied",
}


class Sandbox(SandboxBackendProtocol):
    def __init__(self, gateway: Gateway, *, overwrite: bool) -> None:
        self._gateway, self._overwrite = gateway, overwrite
        self._steps = Steps(gateway)
        self._files = Files(gateway, self._steps)
        self._id = f"mayrun-{gateway.settings.key or uuid.uuid4().hex}"

    @property
    def id(self) -> str:
        return self._id

    async def aexecute(
        self,
        command: str,
        *,
        timeout: int | None = None,
    ) -> ExecuteResponse:
        await self._gateway.ensure_open().result()
        if timeout and timeout < (seconds := self._gateway.timeout or 0):
            return ExecuteResponse(
                f"The command did not run. Each has {seconds} s in this session, and cannot be "
                "given less. Send it again with no timeout.",
                exit_code=1,
            )
        context = Context(explanation=_leading_comments(command))
        result = await self._steps.send([Block("sh", command)], context, joins=True)
        output = "\n".join([*self._files.take_notes(), _words_for(result)])
        return ExecuteResponse(output, result.exit_code, truncated=bool(_CUT.search(output)))

    async def als(self, path: str) -> LsResult:
        if path == "/":
            return LsResult(entries=[FileInfo(path=WORKSPACE, is_dir=True)])
        try:
            reply = await self._files.ask("list", path)
        except Failed as failure:
            return LsResult(error=f"Path '{path}': {failure}")
        entries = [_info(f"{WORKSPACE}/{row.path}", row) for row in reply.rows]
        if reply.is_partial:
            # The result has no flag for it, and a model must not take the list for the whole.
            entries.append(FileInfo(path=f"{path.rstrip('/')}/… (there are more: use glob)"))
        return LsResult(entries=entries)

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        if limit <= 0:
            return ReadResult(file_data=_text(""), no_lines_requested=True)
        offset = max(offset, 0)
        try:
            reply = await self._files.ask("read", file_path, offset=offset, limit=limit)
            if "sha256" in reply.facts:
                picture = base64.b64encode(await self._files.content_of(reply)).decode()
                return ReadResult(file_data=FileData(content=picture, encoding="base64"))
        except Failed as failure:
            return ReadResult(error=f"File '{file_path}': {failure}")
        if reply.rows:
            return self._window(reply)
        if not (total := reply.facts["lines"]):
            return ReadResult(file_data=_text(""))
        cause = LEFT_OUT if reply.has_gaps else f"It has {total:,} lines."
        return ReadResult(error=f"File '{file_path}': Nothing is at offset {offset}. {cause}")

    def _window(self, reply: Reply) -> ReadResult:
        texts = {row.number or 0: row.text.removesuffix("\r") for row in reply.rows}
        first, last, total = min(texts), max(texts), reply.facts["lines"]
        lines = [texts.get(number, "[not given]") for number in range(first, last + 1)]
        notes = self._files.take_notes()
        if reply.facts.get("truncated"):
            notes.append("[The line is too long to show whole. Use `execute` for the rest.]")
        if reply.has_gaps:
            notes.append(f"[{LEFT_OUT}]")
        return ReadResult(
            file_data=_text("\n".join([*lines, *[NOT_OF_THE_FILE] * bool(notes), *notes])),
            total_lines=total,
            start_line=first,
            end_line=last,
            next_offset=last if last < total else None,
        )

    async def agrep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        options: dict[str, Any] = {"text": pattern, "glob": _from_the_top(glob or "", path)}
        if max_count is not None:
            options["limit"] = max(max_count, 1)
        try:
            reply = await self._files.ask("grep", _searched(path), **options)
        except Failed as failure:
            return GrepResult(error=f"Path '{_searched(path)}': {failure}")
        matches = [
            GrepMatch(
                path=f"{WORKSPACE}/{row.path}",
                line=row.number or 0,
                text=row.text.removesuffix("\r"),
            )
            for row in reply.rows
        ]
        kept = matches[:max_count]
        return GrepResult(matches=kept, truncated=reply.is_partial or kept != matches)

    async def aglob(self, pattern: str, path: str | None = None) -> GlobResult:
        folder = _searched(path)
        try:
            reply = await self._files.ask("glob", folder, glob=_from_the_top(pattern, path))
        except Failed as failure:
            return GlobResult(error=f"Path '{folder}': {failure}")
        # LangChain's tests want the matches in a folder named from there.
        prefix = f"{WORKSPACE}/{inside(folder)}/"
        return GlobResult(
            matches=[_info(f"{WORKSPACE}/{r.path}".removeprefix(prefix), r) for r in reply.rows],
            truncated=reply.is_partial,
            truncation_reason="budget" if reply.facts.get("truncated") else None,
        )

    async def awrite(self, file_path: str, content: str) -> WriteResult:
        try:
            await self._files.write(file_path, content.encode(), overwrite=self._overwrite)
        except (Failed, UnicodeEncodeError) as failure:
            return WriteResult(error=f"File '{file_path}': {failure}")
        return WriteResult(path=file_path)

    async def aedit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        try:
            reply = await self._files.ask(
                "edit", file_path, old_string, new_string, all=replace_all
            )
        except Failed as failure:
            return EditResult(error=f"File '{file_path}': {failure}")
        return EditResult(path=file_path, occurrences=reply.facts["replaced"])

    async def adelete(self, file_path: str) -> DeleteResult:
        try:
            await self._files.ask("delete", file_path)
        except Failed as failure:
            return DeleteResult(error=f"Path '{file_path}': {failure}")
        return DeleteResult(path=file_path)

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        responses = []
        for path, content in files:
            try:
                await self._files.write(path, content, overwrite=True)
                responses.append(FileUploadResponse(path))
            except Failed as failure:
                responses.append(FileUploadResponse(path, error=_transfer_error(failure)))
        return responses

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        responses = []
        for path in paths:
            try:
                responses.append(FileDownloadResponse(path, await self._files.download(path)))
            except Failed as failure:
                responses.append(FileDownloadResponse(path, error=_transfer_error(failure)))
        return responses

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return _blocking(self.aexecute(command, timeout=timeout))

    def ls(self, path: str) -> LsResult:
        return _blocking(self.als(path))

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        return _blocking(self.aread(file_path, offset, limit))

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        return _blocking(self.agrep(pattern, path, glob, max_count=max_count))

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        return _blocking(self.aglob(pattern, path))

    def write(self, file_path: str, content: str) -> WriteResult:
        return _blocking(self.awrite(file_path, content))

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        return _blocking(self.aedit(file_path, old_string, new_string, replace_all))

    def delete(self, file_path: str) -> DeleteResult:
        return _blocking(self.adelete(file_path))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return _blocking(self.aupload_files(files))

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return _blocking(self.adownload_files(paths))


def _blocking(work: Coroutine[Any, Any, T]) -> T:
    """A job keeps its caller's context, and so its place in the graph."""
    return Job(background_loop(), work).blocking_result()


def _words_for(result: Result) -> str:
    return result.output + f"\n{HOW_TO_REPLY}" * (result.status == ASKED)


def _leading_comments(command: str) -> str:
    """The tool has no other field in which the model could speak to a reviewer."""
    comments = takewhile(lambda line: line.startswith("#"), command.lstrip().split("\n"))
    return "\n".join(line.lstrip("# ") for line in comments if not line.startswith("#!"))


def _searched(path: str | None) -> str:
    return path if path and path != "/" else WORKSPACE


def _from_the_top(pattern: str, path: str | None) -> str:
    """A model may put the whole path in the pattern."""
    folder = _searched(path).rstrip("/")
    return pattern.removeprefix(folder) if pattern.startswith(f"{folder}/") else pattern


def _info(path: str, row: Row) -> FileInfo:
    return FileInfo(path=path, is_dir=row.number is None, size=row.number or 0)


def _text(content: str) -> FileData:
    return FileData(content=content, encoding="utf-8")


def _transfer_error(failure: Failed) -> str:
    return _TRANSFER_ERRORS.get(failure.code, str(failure))
