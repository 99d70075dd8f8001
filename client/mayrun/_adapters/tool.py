"""The `run_code` tool, for models that call functions."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from mayrun._gateway import Gateway
from mayrun._models import Block, Context
from mayrun._results import for_the_model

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


def tool_for(gateway: Gateway) -> Callable[..., Awaitable[str]]:
    async def run_code(
        code: Annotated[str, CODE],
        language: Annotated[Language, LANGUAGE] = "python",
        explanation: Annotated[str, EXPLANATION] = "",
    ) -> str:
        running = gateway.run([Block(language, code)], Context(explanation=explanation))
        return for_the_model(await running.result())

    run_code.__doc__ = "\n\n".join(filter(None, [DESCRIPTION, gateway.instructions]))
    return run_code
