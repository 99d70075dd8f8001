from collections.abc import Sequence
from typing import Self

from autogen_core import CancellationToken, Component
from autogen_core.code_executor import CodeBlock, CodeExecutor, CodeResult

from mayrun._exchange import Block, Context
from mayrun._on_demand import OnDemandSession
from mayrun._session import Session
from mayrun.autogen._cancelled_teams import cancelling_with_team
from mayrun.autogen._saving import SavedSession


class Executor(CodeExecutor, Component[SavedSession]):
    """Runs code through a Mayrun console, which reviews it first."""

    component_config_schema = SavedSession
    component_provider_override = "mayrun.autogen.Executor"

    def __init__(self, session: Session) -> None:
        self._session = session

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        # An AssistantAgent never returns if its own token is cancelled during a tool's call.
        token = CancellationToken()
        cancellation_token.add_callback(token.cancel)
        with (
            cancelling_with_team(self._is_executor_of, cancellation_token),
            cancelling_with_team(self._is_in_a_tool_of, token),
        ):
            result = await self._session._running(blocks_of(code_blocks), Context(), token).result()
        return CodeResult(result.exit_code, result.output)

    async def start(self) -> None:
        """Open a session that was loaded from a file. Any other is opened by its `with` block."""
        if isinstance(self._session, OnDemandSession):
            await self._session.start()

    async def stop(self) -> None:
        """Leave a session that was loaded from a file."""
        if isinstance(self._session, OnDemandSession):
            await self._session.stopping().result()

    async def restart(self) -> None:
        """Every run starts in a new process, so there is nothing to reset."""

    def _is_executor_of(self, agent: object) -> bool:
        return getattr(agent, "_code_executor", None) is self

    def _is_in_a_tool_of(self, agent: object) -> bool:
        benches = getattr(agent, "_workbench", None) or ()
        tools = [tool for bench in benches for tool in getattr(bench, "_tools", None) or ()]
        return any(getattr(tool, "_executor", None) is self for tool in tools)

    def _to_config(self) -> SavedSession:
        return SavedSession.of(self._session)

    @classmethod
    def _from_config(cls, config: SavedSession) -> Self:
        return cls(config.session())


def blocks_of(code_blocks: Sequence[CodeBlock]) -> list[Block]:
    return [Block(block.language, block.code) for block in code_blocks]
