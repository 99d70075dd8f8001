"""What is saved in the middle of a turn. AutoGen's own state assumes that the turn has ended."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autogen_agentchat.base import Team
from autogen_agentchat.state import BaseState
from pydantic_core import to_jsonable_python

from mayrun._adapters.quotations import Sent
from mayrun._models import Block

_State = dict[str, Any]


@dataclass(frozen=True)
class Waiting:
    """A keyed session's request that has had no result yet."""

    key: str
    blocks: list[Block]
    source: str
    explanation: str


class AgentState(BaseState):
    """Every field has a default, since AutoGen's own agent saves none of them."""

    type: str = "ReviewedAgentState"
    llm_context: Mapping[str, Any] = {"messages": []}
    task: str = ""
    sent: list[Sent] = []
    answered: int = 0
    waiting: Waiting | None = None
    heard: list[str] = []


async def save_state(team: Team) -> dict[str, Any]:
    """`team.save_state()` as plain JSON, in which an agent that is waiting keeps its turn.

    Load it with `team.load_state`, and go on with `team.run()`.
    """
    state: _State = to_jsonable_python(await team.save_state())
    # AutoGen lists the members in their order, and then the manager.
    *members, (_, manager) = state["agent_states"].items()
    if manager["type"] == "RoundRobinManagerState":
        index = (manager["next_speaker_index"] - 1) % len(members)
        if _is_speaking(members[index][1]):
            manager["next_speaker_index"] = index
    elif manager["type"] == "SelectorManagerState":
        # The next speaker is chosen afresh, from all but this one.
        chosen = dict(members).get(manager["previous_speaker"])
        if chosen and _is_speaking(chosen):
            manager["previous_speaker"] = _last_to_speak(manager, dict(members))
    for _, member in members:
        _take_back_tool_calls(member)
    return state


def _is_speaking(chosen: _State) -> bool:
    """A member's messages are cleared when its turn ends."""
    return bool(chosen["message_buffer"])


def _last_to_speak(manager: _State, members: dict[str, _State]) -> str | None:
    thread = manager["message_thread"]
    return thread[-1]["source"] if thread and thread[-1]["source"] in members else None


def _take_back_tool_calls(member: _State) -> None:
    """A model's API refuses a conversation in which a call has no result."""
    said = member["agent_state"].get("llm_context", {}).get("messages")
    if said and said[-1]["type"] == "AssistantMessage" and isinstance(said[-1]["content"], list):
        said.pop()
        # The conversation has these already.
        member["message_buffer"] = []
