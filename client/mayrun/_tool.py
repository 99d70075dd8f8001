"""The `run_code` tool, for models that call functions."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Literal

from mayrun._exchange import Block, Context
from mayrun._wording import for_the_model

if TYPE_CHECKING:
    from mayrun._session import Session

Language = Literal["python", "sh", "bash"]

DESCRIPTION = (
    "Run Python or shell code and get what it printed. A person may review the code first, which "
    "can take minutes. If they reject it, follow their reason and do not send the same code again. "
    "Files in the working folder last from call to call. Do not count on variables lasting, on a "
    "network, or on installing packages."
)
CODE = "A whole program, with no Markdown fence. Print what you need to see."
LANGUAGE = "The language of the code."
EXPLANATION = "A sentence or two for the reviewer: what the code does, and why."


def tool_for(session: "Session") -> Callable[..., Awaitable[str]]:
    async def run_code(
        code: Annotated[str, CODE],
        language: Annotated[Language, LANGUAGE] = "python",
        explanation: Annotated[str, EXPLANATION] = "",
    ) -> str:
        running = session._running([Block(language, code)], Context(explanation=explanation))
        return for_the_model(await running.result())

    run_code.__doc__ = DESCRIPTION
    return run_code
