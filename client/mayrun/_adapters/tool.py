"""The `run_code` tool, for models that call functions."""

import hashlib
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import astuple, replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from mayrun._adapters.fences import unwrapped
from mayrun._background import Job
from mayrun._gateway import Gateway
from mayrun._models import ASKED, KEY_LENGTH, Block, Call, Context
from mayrun._results import Result, for_the_model

Language = Literal["python", "python3", "py", "sh", "bash", "shell"]

DESCRIPTION = (
    "Run Python or shell code and get what it printed. A person may review the code first, which "
    "can take minutes. If they reject it, follow their reason and do not send the same code again."
)
# Until the session has opened, and the console has said how things are.
USUAL_RULES = (
    "Files in the working folder last from call to call. Do not count on variables lasting, on a "
    "network, or on installing packages."
)
CODE = "A whole program, with no Markdown fence. Print what you need to see."
LANGUAGE = "The language of the code."
EXPLANATION = "A sentence or two for the reviewer: what the code does, and why."
HOW_TO_REPLY = "Call run_code again, with your answer in `explanation`. They see no other words."


class Arguments(BaseModel):
    code: str = Field(description=CODE)
    language: Language = Field("python", description=LANGUAGE)
    explanation: str = Field("", description=EXPLANATION)


def description_for(gateway: Gateway) -> str:
    return f"{DESCRIPTION}\n\n{gateway.instructions or USUAL_RULES}"


def teller_for(gateway: Gateway) -> Callable[[Result], str]:
    """Words results for a framework that copies the description, perhaps before the session opens.

    The first result then brings the instructions that the description lacks.
    """
    is_told = bool(gateway.instructions)

    def tell(result: Result) -> str:
        nonlocal is_told
        text = for_the_caller(result)
        if not is_told and gateway.instructions:
            is_told, text = True, with_instructions(text, gateway)
        return text

    return tell


def tool_for(gateway: Gateway) -> Callable[..., Awaitable[str]]:
    tell = teller_for(gateway)

    async def run_code(
        code: Annotated[str, CODE],
        language: Annotated[Language, LANGUAGE] = "python",
        explanation: Annotated[str, EXPLANATION] = "",
    ) -> str:
        return tell(await tool_call(gateway, code, language, explanation, None).result())

    run_code.__doc__ = description_for(gateway)
    return run_code


def tool_call(
    gateway: Gateway,
    code: str,
    language: str,
    explanation: str,
    call_id: str | None,
    wait: float | None = None,
) -> Job[Result]:
    """A model's call of `run_code`. A framework that replays it with the same id runs it once."""
    call = Call(wait=wait, joins=wait is None, sees_runs_out=True)
    return _sent(gateway, Block(language, code), Context(explanation=explanation), call_id, call)


class PausingCalls:
    """`tool_call` for a framework that pauses a `pending` call, and later replays it.

    A new call joins a request for the same code, since a process that died within `wait` may have
    saved nothing. But it never joins that of a call which is only paused, and will be back.
    """

    def __init__(self, gateway: Gateway, wait: float | None) -> None:
        self._gateway = gateway
        self._call = Call(wait=wait, sees_runs_out=True)
        self._unanswered: set[tuple[str | None, str]] = set()
        self._lock = threading.Lock()

    def begin(self, call_id: str | None, asked: Arguments, task: str) -> Job[Result]:
        block = Block(asked.language, asked.code)
        context = Context(task=task, explanation=asked.explanation)
        # Of two twins, the one that may join must be sent first.
        with self._lock:
            has_a_twin = any(i != call_id and code == asked.code for i, code in self._unanswered)
            if self._call.wait is not None:
                self._unanswered.add((call_id, asked.code))
            call = replace(self._call, joins=not has_a_twin)
            return _sent(self._gateway, block, context, call_id, call)

    def note_answered(self, call_id: str | None, asked: Arguments) -> None:
        with self._lock:
            self._unanswered.discard((call_id, asked.code))


def _sent(
    gateway: Gateway, block: Block, context: Context, call_id: str | None, call: Call
) -> Job[Result]:
    blocks = unwrapped([block])
    may_be_replayed = gateway.is_keyed or call.wait is not None
    key = key_for(call_id, blocks) if call_id and may_be_replayed else None
    return gateway.run(blocks, context, call=replace(call, key=key))


def key_for(call_id: str, blocks: Sequence[Block]) -> str:
    """A model chose the id, so it may be of any length, and may come again with other code."""
    mark = hashlib.sha256(ascii((call_id, list(map(astuple, blocks)))).encode()).hexdigest()[:16]
    readable = "".join(filter(str.isprintable, call_id))[: KEY_LENGTH - len(mark) - 1]
    return f"{readable}#{mark}"


def for_the_caller(result: Result) -> str:
    return for_the_model(result) + f"\n{HOW_TO_REPLY}" * (result.status == ASKED)


def with_instructions(text: str, gateway: Gateway) -> str:
    """A system message may have them already."""
    return text if gateway.instructions in text else f"{text}\n\n{gateway.instructions}"
