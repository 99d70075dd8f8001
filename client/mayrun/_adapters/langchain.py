"""`run_code` for LangChain and LangGraph. With `wait`, it pauses the graph by `interrupt`."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

from mayrun._adapters import needing_extra
from mayrun._adapters.tool import Arguments, PausingCalls, description_for, teller_for
from mayrun._background import Job
from mayrun._errors import MayrunError
from mayrun._gateway import Gateway
from mayrun._models import ASKED, PENDING
from mayrun._results import Result

with needing_extra("langchain", "session.langchain_tool"):
    from langchain_core.messages import AIMessage, HumanMessage
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, ToolException
    from langgraph.constants import CONFIG_KEY_CHECKPOINTER
    from langgraph.prebuilt import ToolRuntime
    from langgraph.types import interrupt
    from typing_extensions import override

Injected = Annotated[object, InjectedToolArg]

CALL_ID = "__mayrun_call_id"
NO_CHECKPOINTER = (
    "langchain_tool(wait=…) pauses the graph, and a graph with no checkpointer cannot resume. "
    "Give it a checkpointer, or leave out `wait`. No code was sent."
)

# A ToolNode's threads share one count of interrupts, which LangGraph does not guard.
_interrupting = threading.Lock()


class RunCode(StructuredTool):
    """It passes the call's id on in the config, since `InjectedToolCallId` fails without one."""

    @override
    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return super().invoke(input, _with_id_of(input, config), **options)

    @override
    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Any:
        return await super().ainvoke(input, _with_id_of(input, config), **options)


@dataclass(frozen=True)
class Invocation:
    """One call of the tool, and where it was made."""

    asked: Arguments
    config: RunnableConfig
    messages: Sequence[object]

    @property
    def call_id(self) -> str:
        return str(self.config["configurable"].get(CALL_ID) or "")

    @property
    def step(self) -> str:
        """Names one node's part in one step of a graph. Empty outside a graph."""
        return str(self.config["metadata"].get("langgraph_checkpoint_ns", ""))

    @property
    def task(self) -> str:
        return next((m.text for m in reversed(self.messages) if isinstance(m, HumanMessage)), "")

    @property
    def name(self) -> str:
        """The same whenever this call is replayed, and another if a later turn reuses its id."""
        ids_of_messages = (
            each.id
            for each in reversed(self.messages)
            if isinstance(each, AIMessage) and self.call_id in (c["id"] for c in each.tool_calls)
        )
        # A message keeps its id through `update_state` and time travel, which a step does not.
        turn = next(ids_of_messages, None) or self.step
        return f"{self.call_id}@{self.config['configurable'].get('thread_id', '')}/{turn}"


def tool_for(gateway: Gateway, wait: float | None) -> BaseTool:
    calls, tell = PausingCalls(gateway, wait), teller_for(gateway)

    def pauses(call: Invocation) -> bool:
        return wait is not None and bool(call.step)

    def name_of(call: Invocation) -> str | None:
        may_be_replayed = pauses(call) or (call.call_id and gateway.is_keyed)
        return call.name if may_be_replayed else None

    def begin(call: Invocation) -> Job[Result]:
        if pauses(call) and not call.config["configurable"].get(CONFIG_KEY_CHECKPOINTER):
            raise MayrunError(NO_CHECKPOINTER)
        return calls.begin(name_of(call), call.asked, call.task)

    def finish(call: Invocation, result: Result) -> str:
        if result.status == PENDING and pauses(call):
            _pause({"type": "mayrun", "url": result.url, "tool_call_id": call.call_id or None})
        calls.note_answered(name_of(call), call.asked)
        if result.exit_code and result.status not in (ASKED, PENDING):
            raise ToolException(tell(result))
        return tell(result)

    # A ToolNode fills in whichever argument is named `runtime`.
    def run(code: str, config: RunnableConfig, runtime: Injected = None, **others: Any) -> str:
        call = Invocation(Arguments(code=code, **others), config, _messages_in(runtime))
        return finish(call, begin(call).blocking_result())

    async def arun(
        code: str, config: RunnableConfig, runtime: Injected = None, **others: Any
    ) -> str:
        call = Invocation(Arguments(code=code, **others), config, _messages_in(runtime))
        return finish(call, await begin(call).result())

    return RunCode(
        name="run_code",
        description=description_for(gateway),
        args_schema=Arguments,
        func=run,
        coroutine=arun,
        handle_tool_error=True,
    )


def _pause(waiting: Mapping[str, str | None]) -> NoReturn:
    with _interrupting:
        # It returns the value of each resume so far, and then raises. No value decides anything.
        while True:
            interrupt(waiting)


def _with_id_of(call: object, config: RunnableConfig | None) -> RunnableConfig:
    call_id = call.get("id") if isinstance(call, dict) and call.get("type") == "tool_call" else None
    config = ensure_config(config)
    return {**config, "configurable": {**config["configurable"], CALL_ID: call_id}}


def _messages_in(runtime: object) -> Sequence[object]:
    state = runtime.state if isinstance(runtime, ToolRuntime) else []
    if isinstance(state, Mapping):
        state = state.get("messages")
    messages = getattr(state, "messages", state)
    return messages if isinstance(messages, list) else []
