"""The `run_code` tool, for models that call functions."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import astuple
from typing import Annotated, Literal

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


def description_for(gateway: Gateway) -> str:
    return f"{DESCRIPTION}\n\n{gateway.instructions or USUAL_RULES}"


def tool_for(gateway: Gateway) -> Callable[..., Awaitable[str]]:
    # Frameworks copy the description, perhaps before the session has opened.
    is_told = bool(gateway.instructions)

    async def run_code(
        code: Annotated[str, CODE],
        language: Annotated[Language, LANGUAGE] = "python",
        explanation: Annotated[str, EXPLANATION] = "",
    ) -> str:
        nonlocal is_told
        running = gateway.run(unwrapped([Block(language, code)]), Context(explanation=explanation))
        text = for_the_caller(await running.result())
        if not is_told and gateway.instructions:
            is_told, text = True, with_instructions(text, gateway)
        return text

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
    blocks = unwrapped([Block(language, code)])
    may_be_replayed = gateway.is_keyed or wait is not None
    key = key_for(call_id, blocks) if call_id and may_be_replayed else None
    call = Call(key, wait, joins=wait is None, sees_runs_out=True)
    return gateway.run(blocks, Context(explanation=explanation), call=call)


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
