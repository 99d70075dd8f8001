"""What an agent's author calls. Each framework is imported on the first use of its part."""

import os
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from mayrun._adapters.fences import unwrapped
from mayrun._adapters.tool import description_for, tool_for
from mayrun._background import Job, background_loop
from mayrun._connection import RECONNECT_SECONDS, Address, url_and_token_from_env
from mayrun._errors import MayrunError
from mayrun._gateway import Gateway, note_entered
from mayrun._listing import OpenSession, open_sessions
from mayrun._models import Block, Call, Context, Paths, Settings, StrPath, as_strings
from mayrun._results import Result

if TYPE_CHECKING:
    from agents import FunctionTool
    from autogen_agentchat.agents import ApprovalRequest, ApprovalResponse, CodeExecutorAgent
    from autogen_agentchat.base import TerminationCondition
    from deepagents.backends.protocol import SandboxBackendProtocol
    from google.adk.code_executors import BaseCodeExecutor
    from langchain_core.tools import BaseTool
    from pydantic_ai import Tool

    from mayrun._adapters.autogen_legacy import LegacyExecutor
    from mayrun.autogen import Executor


class Session:
    """One job's workspace and requests. Make one with `Console.session`.

    Entering raises MayrunError if it cannot be opened. After that, every fault of a request is
    a result that the model can read, and never an exception. Any thread or event loop may use it.
    """

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._is_entered = False

    async def __aenter__(self) -> Self:
        opening = self._opening()
        try:
            await opening.result()
        except BaseException:
            # It may have opened just as the caller was cancelled.
            await self._gateway.leave().result()
            self._is_entered = False
            raise
        note_entered(self._gateway)
        self._describe_tool()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._gateway.leave().result()

    def __enter__(self) -> Self:
        opening = self._opening()
        try:
            opening.blocking_result()
        except BaseException:
            self._gateway.leave().blocking_result()
            self._is_entered = False
            raise
        note_entered(self._gateway)
        self._describe_tool()
        return self

    def __exit__(self, *_: object) -> None:
        self._gateway.leave().blocking_result()

    async def run(
        self,
        code: str,
        language: str = "python",
        *,
        explanation: str = "",
        key: str | None = None,
        wait: float | None = None,
    ) -> Result:
        """Have the code reviewed and, if it is approved, run it.

        Reviewers see `explanation`. After a result that is `asked`, it is the reply to them.

        A call with the `key` of an earlier one joins that request, or returns its stored result.
        After `wait` seconds the result is `pending`: make the same call again to collect it.
        """
        return await self._running(Block(language, code), explanation, Call(key, wait)).result()

    def run_sync(
        self,
        code: str,
        language: str = "python",
        *,
        explanation: str = "",
        key: str | None = None,
        wait: float | None = None,
    ) -> Result:
        """`run`, for code with no event loop."""
        return self._running(Block(language, code), explanation, Call(key, wait)).blocking_result()

    async def withdraw(self, key: str | None = None) -> int:
        """Take back the open request with that key, or all of them. Returns how many there were."""
        return await self._gateway.withdraw(key).result()

    def withdraw_sync(self, key: str | None = None) -> int:
        return self._gateway.withdraw(key).blocking_result()

    async def end(self) -> None:
        """End it for every process. Leaving a keyed session's block only lets go of it."""
        await self._gateway.end().result()

    def end_sync(self) -> None:
        self._gateway.end().blocking_result()

    async def reply(self, text: str) -> None:
        """Answer a reviewer's question with words alone. Raises MayrunError if it cannot."""
        await self._gateway.reply(text).result()

    async def add(self, paths: Paths) -> None:
        """Send more inputs, or newer copies of earlier ones. Raises MayrunError if it cannot."""
        await self._gateway.add(as_strings(paths)).result()
        self._describe_tool()

    async def undo(self) -> tuple[str, ...]:
        """Take back the last run that changed files, and return the paths of those files.

        Raises MayrunError if there is no such run, or if work_dir cannot be put back.
        """
        return await self._gateway.undo().result()

    @property
    def url(self) -> str | None:
        """Its timeline, once it has opened."""
        return self._gateway.url

    @property
    def end_reason(self) -> str:
        """Why the console ended this session, once a request has found that out. Else empty."""
        return self._gateway.end_reason

    @property
    def instructions(self) -> str:
        """Text for the model's system message: the files, packages and rules. Empty until open."""
        return self._gateway.instructions

    @cached_property
    def tool(self) -> Callable[..., Awaitable[str]]:
        """`run_code`, an async function for the `tools=` of Agent Framework or AutoGen."""
        return tool_for(self._gateway)

    @cached_property
    def legacy_executor(self) -> "LegacyExecutor":
        """The `executor` for AutoGen 0.2's `code_execution_config`."""
        from mayrun._adapters.autogen_legacy import LegacyExecutor

        return LegacyExecutor(self._gateway)

    @cached_property
    def executor(self) -> "Executor":
        """AutoGen's `code_executor`. It asks for review of what `approve` has not had approved."""
        from mayrun.autogen import Executor

        return Executor(self._gateway)

    async def approve(self, request: "ApprovalRequest") -> "ApprovalResponse":
        """AutoGen's `approval_func`. Use it together with `executor`."""
        return await self.executor.approve(request)

    def agent(self, name: str, **options: Any) -> "CodeExecutorAgent":
        """A `CodeExecutorAgent` for this session. It takes `pictures` and that class's options."""
        from mayrun.autogen import ReviewedAgent

        return ReviewedAgent(name, self.executor, **options)

    @property
    def termination(self) -> "TerminationCondition":
        """Ends an AutoGen team once the console has ended this session."""
        from mayrun.autogen import SessionEnded

        return SessionEnded(self._gateway)

    def langchain_tool(self, *, wait: float | None = None) -> "BaseTool":
        """`run_code` for LangChain. After `wait` seconds it interrupts the graph."""
        from mayrun._adapters import langchain

        return langchain.tool_for(self._gateway, wait)

    def deepagents_backend(self, *, overwrite: bool = False) -> "SandboxBackendProtocol":
        """The `backend` for `create_deep_agent`. With `overwrite`, `write` replaces a file."""
        from mayrun._adapters import deepagents

        return deepagents.backend_for(self._gateway, overwrite=overwrite)

    def pydantic_ai_tool(self, *, wait: float | None = None) -> "Tool[Any]":
        """`run_code` for PydanticAI. After `wait` seconds the call is deferred."""
        from mayrun._adapters import pydantic_ai

        return pydantic_ai.tool_for(self._gateway, wait)

    def openai_agents_tool(self) -> "FunctionTool":
        """`run_code` for OpenAI's Agents SDK."""
        from mayrun._adapters import openai_agents

        return openai_agents.tool_for(self._gateway)

    def adk_executor(self, **options: Any) -> "BaseCodeExecutor":
        """The `code_executor` for Google's ADK. It takes `artifacts` and that class's options."""
        from mayrun._adapters import adk

        return adk.executor_for(self._gateway, **options)

    def _running(self, block: Block, explanation: str, call: Call) -> Job[Result]:
        context = Context(explanation=explanation or "")
        return self._gateway.run(unwrapped([block]), context, call=call)

    def _describe_tool(self) -> None:
        if "tool" in vars(self):
            self.tool.__doc__ = description_for(self._gateway)

    def _opening(self) -> Job[object]:
        if self._is_entered:
            raise MayrunError("A session is entered once. Make another with `console.session`.")
        self._is_entered = True
        return self._gateway.open()


class Console:
    """A console's address, and the token that an agent uses there.

    `reconnect_timeout` is how many seconds a call keeps trying while the console is away.
    A request that waits for a reviewer keeps trying until it expires.
    """

    def __init__(
        self, url: str, token: str, *, reconnect_timeout: float = RECONNECT_SECONDS
    ) -> None:
        self._address = Address.checked(url, token, reconnect_timeout)

    @classmethod
    def from_env(cls) -> Self:
        """Read MAYRUN_URL and MAYRUN_TOKEN."""
        return cls(*url_and_token_from_env())

    def session(
        self,
        title: str,
        *,
        inputs: Paths = (),
        work_dir: StrPath | None = None,
        writable: Paths = (),
        exclude: Paths = (),
        confidential: Paths = (),
        datasets: Iterable[str] | str = (),
        timeout: int | None = None,
        profile: str = "default",
        on_behalf_of: str | None = None,
        key: str | None = None,
    ) -> Session:
        """One job, with one workspace. Enter it with `async with`, or a plain `with`.

        Each of `inputs` is a file or folder, and arrives under its own name. The contents of
        `work_dir` go up too, and what runs change comes back to it. `timeout` is seconds a run.

        `writable` has names or globs of the files that the task is meant to change, and
        `exclude` those of files that stay behind. If `confidential` names any file, every result
        waits for a person, and `instructions` tells the model the file's columns.

        `datasets` names data that the console holds already. Code reads each at `datasets/NAME/`.

        With a `key`, it outlives this process, and any process with the token can rejoin it.
        """
        settings = Settings(
            title=title,
            inputs=as_strings(inputs),
            work_dir=None if work_dir is None else os.fspath(work_dir),
            timeout=timeout,
            profile=profile,
            on_behalf_of=on_behalf_of,
            writable=as_strings(writable),
            exclude=as_strings(exclude),
            confidential=as_strings(confidential),
            key=key,
            datasets=as_strings(datasets),
        )
        return Session(Gateway(self._address, settings))

    async def sessions(self) -> list[OpenSession]:
        """This token's open sessions, oldest first, with what each has still to collect."""
        return await Job(background_loop(), open_sessions(self._address)).result()

    def sessions_sync(self) -> list[OpenSession]:
        return Job(background_loop(), open_sessions(self._address)).blocking_result()

    def __repr__(self) -> str:
        return f"Console({self._address.url!r})"
