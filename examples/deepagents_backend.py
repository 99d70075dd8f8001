"""A deep agent that writes a script and runs it. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[deepagents]"

Its files appear in ./work. Its command waits for a reviewer, who is shown the script too.
The model is a script: put your own chat model in its place.
"""

from typing import Any

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from mayrun import Console

SCRIPT = "/workspace/report.py"
CALLS = [
    ("write_file", {"file_path": SCRIPT, "content": "import socket\nprint('total:', 6 * 6)\n"}),
    ("edit_file", {"file_path": SCRIPT, "old_string": "6 * 6", "new_string": "6 * 7"}),
    ("execute", {"command": "python report.py > report.txt"}),
    ("read_file", {"file_path": "/workspace/report.txt"}),
]


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "script"

    def bind_tools(self, *_: Any, **__: Any) -> BaseChatModel:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        turn = sum(message.type == "tool" for message in messages)
        if turn < len(CALLS):
            name, args = CALLS[turn]
            reply = AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call_{turn}"}])
        else:
            reply = AIMessage(f"The report says: {messages[-1].text}")
        return ChatResult(generations=[ChatGeneration(message=reply)])


with Console.from_env().session("A deep agent", work_dir="work") as session:
    agent = create_deep_agent(
        ScriptedModel(),
        backend=session.deepagents_backend(),
        system_prompt=f"Your files are in /workspace. {session.instructions}",
    )
    print(agent.invoke({"messages": "Write the report."})["messages"][-1].text)
