"""Sends requests so that a graph's step, if it is replayed, finds its own again."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Sequence

from langgraph.config import get_config

from mayrun._gateway import Gateway
from mayrun._models import Block, Call, Context
from mayrun._results import Result


class Steps:
    """A backend is not told a tool call's id. But each call is a step, whose name is as lasting."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        # A step that sends the same thing twice means it twice.
        self._answered: Counter[str] = Counter()

    async def send(self, blocks: Sequence[Block], context: Context, *, joins: bool) -> Result:
        """With `joins`, it takes over an uncollected request for the same blocks."""
        step = _current_step() if self._gateway.is_keyed else ""
        if not step:
            call = Call(None if joins else uuid.uuid4().hex, joins=joins)
            return await self._gateway.run(blocks, context, call=call).result()
        parts = ascii([step, *((block.language, block.code) for block in blocks)])
        name = f"{step[-100:]}:{hashlib.sha256(parts.encode()).hexdigest()[:32]}"
        call = Call(f"{name}:{self._answered[name]}", joins=joins)
        result = await self._gateway.run(blocks, context, call=call).result()
        # After these two, the console may still have the request.
        self._answered[name] += result.status not in ("error", "unknown")
        return result


def _current_step() -> str:
    try:
        return str(get_config().get("metadata", {}).get("langgraph_checkpoint_ns", ""))
    except RuntimeError:
        return ""
