"""An ADK agent that follows a plan, given as JSON, and prints what its model was told."""

import asyncio
import json
import sys

from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.artifacts import InMemoryArtifactService
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import ModelContent, Part, UserContent

from mayrun import Console

WHOSE = {"user_id": "user", "session_id": "chat"}


class ScriptedModel(BaseLlm):
    replies: list[str]

    async def generate_content_async(self, llm_request, stream=False):
        self.__dict__["heard"] = [p.text for each in llm_request.contents for p in each.parts]
        yield LlmResponse(content=ModelContent(self.replies.pop(0)))


async def main(database, replies, tasks=("Go",), session=None, options=None, **plan):
    model = ScriptedModel(model="script", replies=replies)
    artifacts = None if plan.get("has_no_artifacts") else InMemoryArtifactService()
    chats, abort = SqliteSessionService(database), asyncio.Event()
    if plan.get("aborts"):
        asyncio.get_running_loop().add_reader(sys.stdin, abort.set)
    async with Console.from_env().session("ADK", **session or {}) as opened:
        executor = opened.adk_executor(**options or {})
        agent = LlmAgent(name="analyst", model=model, code_executor=executor)
        resumable = ResumabilityConfig(is_resumable=True)
        runner = Runner(
            app=App(name="app", root_agent=agent, resumability_config=resumable),
            session_service=chats,
            artifact_service=artifacts,
            auto_create_session=True,
        )
        for task in tasks:
            if task is None:
                chat = await chats.get_session(app_name="app", **WHOSE)
                start = {"invocation_id": chat.events[-1].invocation_id}
            else:
                table = [Part.from_bytes(data=b"a\n1\n2\n", mime_type="text/csv")]
                parts = [Part(text=task), *(table if plan.get("attaches") else [])]
                start = {"new_message": UserContent(parts)}
            async for _ in runner.run_async(**WHOSE, **start, abort_signal=abort):
                pass
        if plan.get("aborts"):
            # Leaving the session would withdraw the request anyway.
            await asyncio.Event().wait()
    names = await artifacts.list_artifact_keys(app_name="app", **WHOSE) if artifacts else []
    saved = {}
    for name in names:
        file = (await artifacts.load_artifact(app_name="app", **WHOSE, filename=name)).inline_data
        saved[name] = [file.mime_type, file.data.decode()]
    told = [text for text in model.heard if text and text.startswith("```tool_output")]
    print(json.dumps({"told": told, "artifacts": saved}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], **json.loads(sys.argv[2])))
