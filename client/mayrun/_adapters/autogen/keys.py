"""Names each request so that a turn which is taken again, in a new process, finds it again.

AutoGen gives a request no id. But a saved state has the messages that an agent has yet to
answer, with their ids, so a key is made of the first of them and of what is asked in that turn.
"""

from collections.abc import Sequence
from itertools import count

from mayrun._adapters.autogen.internals import calling_agent
from mayrun._adapters.tool import key_for
from mayrun._models import BLOCKING, Block, Call


def key_in_turn(message_id: str, agent: str, number: int, blocks: Sequence[Block]) -> str:
    """`number` tells apart an agent's requests for the same code after the same message."""
    return key_for(f"{message_id}:{agent}:{number}", blocks)


class StockKeys:
    """For AutoGen's own agent, which saves nothing and so takes a turn again from its start."""

    def __init__(self) -> None:
        self._answered: set[str] = set()

    def call_for(self, blocks: Sequence[Block]) -> Call:
        agent, heard = calling_agent() or (None, ())
        if not (agent and heard):
            return BLOCKING
        keys = (key_in_turn(heard[0].id, agent.name, number, blocks) for number in count())
        return Call(next(key for key in keys if key not in self._answered), joins=True)

    def note_answered(self, call: Call) -> None:
        """From now on, the same code in that turn is a retry."""
        if call.key:
            self._answered.add(call.key)
