"""Every use of AutoGen's private parts. tests/frameworks/test_autogen_internals.py pins each."""

import asyncio
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import currentframe, isasyncgen, iscoroutine, unwrap
from types import FrameType
from typing import Any

from autogen_agentchat.agents import CodeExecutorAgent, _code_executor_agent
from autogen_agentchat.messages import BaseChatMessage
from autogen_agentchat.teams import BaseGroupChat
from autogen_core import CancellationToken, ComponentLoader
from autogen_core.code_executor import CodeBlock
from autogen_core.models import SystemMessage

CHECK_SECONDS = 0.25

IsOurs = Callable[[object], bool]
StockAgentConfig = _code_executor_agent.CodeExecutorAgentConfig


def take_over(agent: CodeExecutorAgent, extract: Callable[[str], list[CodeBlock]]) -> None:
    """Have `extract` find the code in its own model's replies, and drop its `approval_func`."""
    agent._extract_markdown_code_blocks = extract  # type: ignore[method-assign, assignment]
    agent._approval_func = None


def set_system_message(agent: CodeExecutorAgent, text: str) -> None:
    agent._system_messages = [SystemMessage(content=text)]


def is_executor_of(executor: object, agent: object) -> bool:
    return getattr(agent, "_code_executor", None) is executor


def is_in_a_tool_of(executor: object, agent: object) -> bool:
    benches = getattr(agent, "_workbench", None) or ()
    tools = [tool for bench in benches for tool in getattr(bench, "_tools", None) or ()]
    return any(getattr(tool, "_executor", None) is executor for tool in tools)


def calling_agent() -> tuple[CodeExecutorAgent, Sequence[BaseChatMessage]] | None:
    """The agent whose turn this call is in, and what it heard. It gives an executor only code."""
    frame = currentframe()
    while frame and frame.f_code is not CodeExecutorAgent.on_messages_stream.__code__:
        frame = frame.f_back
    return (frame.f_locals["self"], frame.f_locals["messages"]) if frame else None


def shared_by_this_load() -> dict[Any, Any]:
    """AutoGen loads each part of a team alone, with no context, so the outermost call holds it."""
    loader = unwrap(ComponentLoader.load_component).__code__
    frame, outermost = currentframe(), None
    while frame:
        outermost = frame if frame.f_code is loader else outermost
        frame = frame.f_back
    return outermost.f_locals.setdefault("_mayrun_shared", {}) if outermost else {}


@contextmanager
def cancelling_with_team(is_ours: IsOurs, token: CancellationToken) -> Iterator[None]:
    """Meanwhile, cancel the token if the task that runs our agent's team is cancelled.

    AutoGen passes Ctrl-C or a timeout on to no agent, and the cancelled task then waits for the
    agent to finish. There is no hook for it, so this looks at where each such task is suspended.
    """
    watching = asyncio.create_task(_watch(is_ours, token))
    try:
        yield
    finally:
        watching.cancel()


async def _watch(is_ours: IsOurs, token: CancellationToken) -> None:
    while not token.is_cancelled():
        if any(_was_running(task, is_ours) for task in asyncio.all_tasks() if task.cancelling()):
            token.cancel()
        await asyncio.sleep(CHECK_SECONDS)


def _was_running(task: asyncio.Task[object], is_ours: IsOurs) -> bool:
    for frame in _suspended_frames(task.get_coro()):
        if frame.f_code is BaseGroupChat.run_stream.__code__:
            next_message = frame.f_locals.get("message_future")
            # A task that once swallowed a cancellation still counts as cancelling.
            if next_message is not None and next_message.cancelled():
                return _includes(frame.f_locals["self"], is_ours)
    return False


def _suspended_frames(awaited: object) -> Iterator[FrameType]:
    while awaited is not None:
        if iscoroutine(awaited):
            frame, awaited = awaited.cr_frame, awaited.cr_await
        elif isasyncgen(awaited):
            frame, awaited = awaited.ag_frame, awaited.ag_await
        else:
            # `async for` awaits a wrapper that does not expose its generator.
            frame, awaited = None, next(filter(isasyncgen, gc.get_referents(awaited)), None)
        if frame:
            yield frame


def _includes(member: object, is_ours: IsOurs) -> bool:
    inner = getattr(member, "_participants", ())
    return is_ours(member) or any(_includes(each, is_ours) for each in inner)
