"""Fits a session to the synchronous code executor of Google's Agent Development Kit."""

import asyncio
import base64
import hashlib
import mimetypes
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, PrivateAttr

from mayrun._adapters import needing_extra
from mayrun._adapters.tool import key_for
from mayrun._background import CHECK_SECONDS, Job, background_loop
from mayrun._errors import MayrunError, logger
from mayrun._gateway import Gateway
from mayrun._models import ASKED, BLOCKING, Block, Call, Context
from mayrun._results import Result, files_for_the_model, for_the_model

with needing_extra("google-adk", "session.adk_executor"):
    from google.adk.agents import InvocationContext
    from google.adk.code_executors import BaseCodeExecutor
    from google.adk.code_executors.code_execution_utils import (
        CodeExecutionInput,
        CodeExecutionResult,
        File,
    )
    from google.adk.events import Event
    from google.genai.types import Content, Part

ARTIFACTS = 10
ARTIFACT_BYTES = 20 * 2**20
# ADK drops whatever follows the first block.
HOW_TO_REPLY = "Write your answer, and then the code, in one message. The reviewer sees no other."
ABORTED = "The agent was stopped before it had a result."


class Executor(BaseCodeExecutor):
    """Blocks until the code has been reviewed and, if it is approved, has run."""

    model_config = ConfigDict(extra="forbid")

    # At this many in a row, ADK stops running code and tells nobody. The console's cap says why.
    error_retry_attempts: int = 10
    # ADK does not say which fence it found, so all must be Python's.
    code_block_delimiters: list[tuple[str, str]] = [
        (f"```{tag}\n", "\n```") for tag in ("tool_code", "python", "python3", "py")
    ]
    # Globs of the written files to save. Nothing in one is masked, so by default only pictures.
    artifacts: tuple[str, ...] = ("*.png", "*.jpg", "*.jpeg")

    _gateway: Gateway = PrivateAttr()
    _uploaded: set[tuple[str, bytes]] = PrivateAttr(default_factory=set)

    def __init__(self, gateway: Gateway, **options: Any) -> None:
        super().__init__(**options)
        self._gateway = gateway
        if self.stateful:
            raise MayrunError("The session's profile decides what lasts. Leave out `stateful`.")
        if self.timeout_seconds is not None:
            raise MayrunError("In place of `timeout_seconds`, give the session a `timeout`.")
        if self.optimize_data_file and gateway.is_keyed:
            raise MayrunError(
                "With `optimize_data_file`, each new process would overwrite a keyed session's "
                "files. Send them with `inputs` or `session.add`."
            )

    def execute_code(
        self, invocation_context: InvocationContext, code_execution_input: CodeExecutionInput
    ) -> CodeExecutionResult:
        try:
            self._upload(code_execution_input.input_files)
        except MayrunError as error:
            return CodeExecutionResult(stderr=f"The code did not run. {error}", exit_code=1)
        executing = self._execute(invocation_context, code_execution_input.code)
        return Job(background_loop(), executing).blocking_result()

    def _upload(self, files: Sequence[File]) -> None:
        """ADK passes every file with every call. Sending one again would undo a run's changes."""
        for file in files:
            content = _content_of(file)
            version = (file.name, hashlib.sha256(content).digest())
            if version in self._uploaded:
                continue
            # The names are kept in ADK's session state, which its callers can write.
            if file.name in ("", "..") or Path(file.name).name != file.name:
                raise MayrunError(f"An input file needs a name with no folder, not {file.name!r}.")
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, file.name)
                path.write_bytes(content)
                self._gateway.add([str(path)]).blocking_result()
            self._uploaded.add(version)

    async def _execute(self, invocation: InvocationContext, code: str) -> CodeExecutionResult:
        context, call = _request_for(invocation, code, self._gateway.is_keyed)
        job = self._gateway.run([Block("python", code)], context, call=call)
        result = await _unless_aborted(job, invocation)
        text = for_the_model(result)
        if result.status == ASKED:
            # Any `stderr` is a failure to ADK, and uses up a retry.
            return CodeExecutionResult(stdout=f"{text}\n{HOW_TO_REPLY}", exit_code=result.exit_code)
        # ADK raises if it has files and nowhere to save them.
        files = await self._artifacts_of(result) if invocation.artifact_service else []
        if result.exit_code:
            # The model is then shown no `stdout`.
            return CodeExecutionResult(stderr=text, output_files=files, exit_code=result.exit_code)
        return CodeExecutionResult(stdout=text, output_files=files, exit_code=0)

    async def _artifacts_of(self, result: Result) -> list[File]:
        # A model can load an artifact, and a reviewer who strikes lines cannot strike in one.
        if self._gateway.is_confidential:
            return []
        wanted = [
            file
            for file in files_for_the_model(result)
            if any(fnmatchcase(file.path.lower(), glob.lower()) for glob in self.artifacts)
            and file.size <= ARTIFACT_BYTES
            # "user:a.png" would be saved for all of a user's sessions, and "c:a.png" refused.
            and not {":", "\\"} & set(file.path)
        ]
        artifacts = []
        for file in wanted[:ARTIFACTS]:
            kind = mimetypes.guess_type(file.path)[0] or "application/octet-stream"
            try:
                artifacts.append(File(file.path, await file.read(), kind))
            except MayrunError as error:
                logger.warning("A file could not be fetched to be an artifact. %s", error)
                break
        return artifacts


def executor_for(gateway: Gateway, **options: Any) -> Executor:
    return Executor(gateway, **options)


async def _unless_aborted(job: Job[Result], invocation: InvocationContext) -> Result:
    """ADK cannot interrupt the thread in which it calls an executor."""
    waiting = asyncio.ensure_future(job.result())
    try:
        while not (waiting.done() or invocation.is_aborted):
            await asyncio.wait([waiting], timeout=CHECK_SECONDS)
    finally:
        waiting.cancel()
        await asyncio.wait([waiting])
    return Result("error", 1, ABORTED) if waiting.cancelled() else waiting.result()


def _request_for(invocation: InvocationContext, code: str, is_keyed: bool) -> tuple[Context, Call]:
    """ADK gives an executor only the code. The rest is in its session's events."""
    agent = invocation.agent.name if invocation.agent else ""
    events = [
        event
        for event in invocation.session.events
        if event.content
        and (event.author == "user" or (event.author, event.branch) == (agent, invocation.branch))
    ]
    task = _words(invocation.user_content)
    if not (events and _ends_with(events[-1], code)):
        # A skill's script, which has no event of its own.
        return Context(agent, task), BLOCKING
    context = Context(agent, task, _words(events[-1].content))
    # A resumed agent asks its model again, so the code's own event does not last. What the model
    # was answering does.
    prompt = next(filter(_is_a_prompt, reversed(events)), None)
    if prompt is None or not is_keyed:
        return context, BLOCKING
    key = key_for(f"{prompt.id}:{agent}:{invocation.branch or ''}", [Block("python", code)])
    return context, Call(key, joins=True)


def _ends_with(event: Event, code: str) -> bool:
    found = [part.executable_code for part in _parts(event.content)[-1:]]
    return any(each and each.code == code for each in found)


def _is_a_prompt(event: Event) -> bool:
    parts = _parts(event.content)
    return event.author == "user" or any(part.code_execution_result for part in parts)


def _words(content: Content | None) -> str:
    return "\n".join(p.text for p in _parts(content) if p.text and not p.thought).strip()


def _parts(content: Content | None) -> list[Part]:
    return (content.parts or []) if content else []


def _content_of(file: File) -> bytes:
    if isinstance(file.content, bytes):
        return file.content
    try:
        return base64.b64decode(file.content, validate=True)
    except ValueError:
        raise MayrunError(f"The input file {file.name!r} must be bytes or base64.") from None
