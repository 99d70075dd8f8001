import asyncio

from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
)

from tests.frameworks.scene import FIRST, SECOND, assert_both_were_told, reject_then_approve


class Model(FunctionInvocationLayer, BaseChatClient):
    """Calls the tool with each set of arguments in turn."""

    def __init__(self, *calls):
        super().__init__()
        self._calls = list(calls)

    async def _inner_get_response(self, *, messages, options, **_):
        self.tools = options["tools"]
        self.told = [c.result for m in messages for c in m.contents if c.type == "function_result"]
        reply = Content.from_text("Done.")
        if self._calls:
            call_id = f"call-{len(self._calls)}"
            reply = Content.from_function_call(call_id, "run_code", arguments=self._calls.pop(0))
        return ChatResponse(messages=[Message("assistant", [reply])])


async def test_the_model_sees_a_rejection_and_a_result(team):
    model = Model({"code": FIRST, "explanation": "I need a socket."}, {"code": SECOND})
    async with team.session() as session:
        agent = Agent(model, tools=[session.tool])
        await asyncio.gather(agent.run("Go"), reject_then_approve(team))

    assert_both_were_told(team, *model.told)
    page = await team.reviewer.get(f"/requests/{await team.request_that_is('rejected')}/")
    assert "I need a socket." in page.text


async def test_the_model_is_told_how_to_call_it_and_how_the_code_failed(session):
    model = Model({"code": "exit 3", "language": "shell"}, {"code": " "})

    await Agent(model, tools=[session.tool]).run("Go")

    (tool,) = model.tools
    assert "A person may review the code" in tool.description
    assert tool.parameters()["required"] == ["code"]
    assert "reviewer" in tool.parameters()["properties"]["explanation"]["description"]
    assert "exit status 3" in model.told[0]
    assert "The code is empty" in model.told[1]


async def test_a_tool_taken_early_tells_of_the_files_with_its_first_result(team, tmp_path):
    for name in ("sales.csv", "late.csv"):
        (tmp_path / name).write_text("region\n")
    model = Model({"code": "print(1)"}, {"code": "print(2)"})
    session = team.session(inputs=[tmp_path / "sales.csv"])
    agent = Agent(model, tools=[session.tool])

    async with session:
        await agent.run("Go")
        assert "sales.csv" in session.tool.__doc__
        await session.add(tmp_path / "late.csv")
        assert "late.csv" in session.tool.__doc__

    assert "sales.csv" in model.told[0]
    assert model.told[1] == "2"


async def test_cancelling_the_agent_withdraws_the_request(team):
    async with team.session() as session:
        agent = Agent(Model({"code": FIRST}), tools=[session.tool])
        running = asyncio.ensure_future(agent.run("Go"))
        await team.request_that_is("pending")

        running.cancel()

        await team.request_that_is("withdrawn")
