"""What `session.agent` reads, what it answers, and what its own model is told."""

import asyncio
import io
import json

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.messages import (
    HandoffMessage,
    MultiModalMessage,
    StructuredMessage,
    TextMessage,
    ThoughtEvent,
    ToolCallSummaryMessage,
)
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_agentchat.ui import Console as print_messages  # noqa: N813
from autogen_core import CancellationToken, FunctionCall, Image
from autogen_core.code_executor import CodeBlock
from autogen_core.models import AssistantMessage, CreateResult, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient
from autogen_ext.tools.code_execution import PythonCodeExecutionTool
from PIL import Image as Pillow
from pydantic import BaseModel

from mayrun import Console
from mayrun._adapters.autogen.messages import RUNNER
from mayrun._adapters.autogen.pictures import decoded
from mayrun.autogen import TextMentionFrom
from tests.rig.autogen import fenced, stock_agent, told
from tests.rig.team import Team
from tests.rig.values import card

ANSWER, DRAFT = fenced("print(6 * 7)"), fenced("print('draft')")
COUNT = fenced("echo x >> tally; wc -l < tally", "sh")
DRAW = fenced("from PIL import Image\nImage.new('RGB', (30, 20), 'red').save('chart.png')")


class Step(BaseModel):
    reasoning: str = DRAFT
    reply: str = ""
    code: str = ""


def model_of(*replies, vision=False):
    abilities = dict.fromkeys(("function_calling", "json_output", "structured_output"), True)
    return ReplayChatCompletionClient(replies, abilities | {"vision": vision, "family": "unknown"})


def calling(name, thought=None, **arguments):
    return CreateResult(
        finish_reason="function_calls",
        content=[FunctionCall("call", json.dumps(arguments), name)],
        thought=thought,
        usage=RequestUsage(0, 0),
        cached=False,
    )


def text(content, source="coder"):
    return TextMessage(content=content, source=source)


def summary(tool, content=ANSWER):
    calls = [FunctionCall("call", "{}", tool)]
    return ToolCallSummaryMessage(content=content, source="coder", tool_calls=calls, results=[])


def team_of(model, runner):
    done = TextMentionFrom("TERMINATE", sources=["analyst"])
    return RoundRobinGroupChat(
        [AssistantAgent("analyst", model), runner], termination_condition=done
    )


def pictures_seen_by(model):
    contents = [message.content for message in model.create_calls[-1]["messages"]]
    parts = [part for content in contents if isinstance(content, list) for part in content]
    return [part.image.size for part in parts if isinstance(part, Image)]


async def reply_of(agent, *messages):
    return (await agent.on_messages(messages, CancellationToken())).chat_message.to_text()


@pytest.fixture(scope="module")
async def session(console, tmp_path_factory):
    sales = tmp_path_factory.mktemp("inputs") / "sales.csv"
    sales.write_text("region\nnorth\n")
    async with Team(console, "allow-all").session(inputs=[sales]) as session:
        yield session


@pytest.mark.parametrize(
    "messages",
    [
        [HandoffMessage(content=ANSWER, source="coder", target="runner")],
        [
            HandoffMessage(
                content="Over to you.",
                source="coder",
                target="runner",
                context=[AssistantMessage(content=ANSWER, thought=DRAFT, source="coder")],
            )
        ],
        [MultiModalMessage(content=["See", Image(Pillow.new("L", (1, 1))), ANSWER], source="c")],
        [StructuredMessage[Step](content=Step(reply=ANSWER, code="NL"), source="coder")],
        [StructuredMessage[Step](content=Step(code="print(6 * 7)"), source="coder")],
        [
            StructuredMessage[Step](
                content=Step(reply="print(6 * 7)"), format_string=fenced("{reply}"), source="coder"
            )
        ],
        [StructuredMessage[Step](content=Step(reply=ANSWER, code="print(6 * 7)"), source="coder")],
        [
            StructuredMessage[Step](
                content=Step(reply=DRAFT, code="echo $((6 * 7))"),
                format_string="{reply}\n" + fenced("{code}", "sh"),
                source="coder",
            )
        ],
        [summary("write_program", f"Here it is:\n{ANSWER}\nRun it.")],
        [text(ANSWER), summary("read_file", f"To reset:\n{fenced('echo reset', 'sh')}")],
        [text(ANSWER), TextMessage(content=DRAFT, source="other", metadata=RUNNER)],
        [text(ANSWER), ThoughtEvent(content=DRAFT, source="coder")],
        [text(DRAFT), text(f"<think>\n{DRAFT}\n</think>\n{ANSWER}"), text("Fine.", "critic")],
        [text("```python\nprint(", "critic"), text(ANSWER)],
    ],
)
async def test_the_code_that_was_meant_runs_from_any_kind_of_message(session, messages):
    assert await reply_of(session.agent("runner"), *messages) == "42"


@pytest.mark.parametrize(
    ("message", "advice"),
    [(summary("run_code"), "No code blocks found"), (text(f"<think>{DRAFT}"), "in reasoning")],
)
async def test_with_nothing_to_run_it_says_why_and_no_more(session, message, advice):
    reply = await reply_of(session.agent("runner"), message)

    assert advice in reply
    assert "\n" not in reply


async def test_a_critics_quotation_runs_nothing_twice_even_after_a_saved_state(session):
    agent, later = session.agent("runner"), session.agent("runner")

    first = await reply_of(agent, text(COUNT), text(COUNT, "critic"))
    await later.load_state(json.loads(json.dumps(await agent.save_state())))
    quoted = await reply_of(later, text(COUNT, "critic"))
    again = await reply_of(later, text(COUNT))

    assert (first[0], again[0]) == ("1", "2")
    assert "only quote" in quoted


async def test_a_swarm_gets_its_turn_back_with_the_chart(session):
    model = model_of(calling("transfer_to_runner", DRAW), "TERMINATE", vision=True)
    swarm = Swarm(
        [AssistantAgent("analyst", model, handoffs=["runner"]), session.agent("runner")],
        termination_condition=TextMentionFrom("TERMINATE", sources=["analyst"]),
        max_turns=4,
    )

    result = await swarm.run(task="Draw")
    await swarm.load_state(json.loads(json.dumps(await swarm.save_state())))

    assert [message.source for message in result.messages[-2:]] == ["runner", "analyst"]
    assert pictures_seen_by(model) == [(30, 20)]


@pytest.mark.parametrize("make_runner", [stock_agent, lambda session: session.agent("runner")])
async def test_the_stop_word_waits_for_new_code_and_not_for_a_report_of_it(session, make_runner):
    model = model_of(f"{ANSWER}\nTERMINATE", f"I ran\n{ANSWER}\nTERMINATE")

    result = await team_of(model, make_runner(session)).run(task="Go")

    assert [each.strip() for each in told(model)] == ["42"]
    assert result.messages[-1].content.startswith("I ran")


@pytest.mark.parametrize(
    "codes",
    [
        [fenced("print(6 * 7)\nprint(nope)"), ANSWER],
        [
            fenced("echo 'echo 41' > sum.sh", "sh"),
            fenced("sh sum.sh", "sh"),
            fenced("echo 'echo 42' > sum.sh", "sh"),
            fenced("sh sum.sh", "sh"),
        ],
    ],
)
async def test_the_stop_word_waits_for_a_fix_made_of_old_code(session, codes):
    model = model_of(*codes[:-1], *[f"{codes[-1]}\nTERMINATE"] * 2)

    await team_of(model, session.agent("runner")).run(task="Go")

    assert told(model)[len(codes) - 1 :] == ["42"]


async def test_the_stop_word_does_not_wait_for_ever_on_a_quotation(session):
    done, runner = TextMentionFrom("TERMINATE", sources=["critic"]), session.agent("runner")
    code, quote = (
        text(fenced("n = 6\nprint(n * 7)")),
        text(f"{fenced('n = 6')}\nTERMINATE", "critic"),
    )
    replies = [
        (await runner.on_messages([m], CancellationToken())).chat_message for m in (code, quote)
    ]

    assert await done([code, replies[0], quote, replies[1], quote])


async def test_the_stop_word_ends_nothing_in_reasoning_or_before_quoted_code_has_run():
    done = TextMentionFrom("TERMINATE", sources=["critic"])

    assert not await done([text("<think>TERMINATE?</think>No.", "critic")])
    assert not await done([ThoughtEvent(content="TERMINATE", source="critic")])
    assert not await done([text(ANSWER), text("Fine.", "planner")])
    assert not await done([text(f"{ANSWER}\nTERMINATE", "critic")])
    assert await done([text("42", "runner"), text(f"{ANSWER}\nTERMINATE", "critic")])


async def test_an_agents_own_model_is_told_first_and_remembers_through_a_saved_state(session):
    first, second = model_of(ANSWER, "It is 42."), model_of("Yes.", "Hello.")
    agent = session.agent("runner", model_client=first, system_message="Be brief.")
    later = session.agent("runner", model_client=second, system_message=None)

    await agent.run(task="Multiply")
    await later.load_state(json.loads(json.dumps(await agent.save_state())))
    await later.run(task="Sure?")
    await later.on_reset(CancellationToken())
    await later.run(task="Hi")

    resumed, reset = ([m.content for m in call["messages"]] for call in second.create_calls)
    assert first.create_calls[0]["messages"][0].content == f"Be brief.\n\n{session.instructions}"
    assert "sales.csv" in session.instructions
    assert (resumed, reset) == (["Multiply", ANSWER, "42", "It is 42.", "Sure?"], ["Hi"])
    assert agent.dump_component().config["system_message"] == "Be brief."


async def test_the_state_of_autogens_own_agent_loads():
    session = Console("http://127.0.0.1", "token").session("A")
    agent = session.agent("runner")

    await agent.load_state(await stock_agent(session).save_state())

    assert await agent.model_context.get_messages() == []


async def test_the_tool_tells_an_assistant_the_files_and_takes_a_fenced_argument(session):
    model = model_of(calling("run_code", code=ANSWER))

    result = await AssistantAgent("analyst", model, tools=[session.tool]).run(task="Go")
    stock = PythonCodeExecutionTool(session.executor)

    assert "sales.csv" in model.create_calls[0]["tools"][0]["description"]
    assert result.messages[-1].content == "42"
    assert (await stock.run_json({"code": ANSWER}, CancellationToken())).output == "42\n"
    assert (await session.run(ANSWER)).output == "42\n"


@pytest.mark.parametrize("vision", [True, False])
@pytest.mark.parametrize("is_own_model", [True, False])
async def test_only_a_model_that_can_see_gets_the_chart(session, vision, is_own_model):
    await session.run("rm -f chart.png", "sh")
    model = model_of(DRAW, "TERMINATE", vision=vision)

    if is_own_model:
        await session.agent("runner", model_client=model).run(task="Draw")
    else:
        await team_of(model, session.agent("runner")).run(task="Draw")

    assert pictures_seen_by(model) == [(30, 20)] * vision
    assert "Files written: chart.png" in str(told(model))


async def test_a_team_with_a_blind_selector_prints_and_saves_a_chart(session, capsys):
    await session.run("rm -f chart.png", "sh")
    selector = model_of("analyst", "runner", "analyst")
    team = SelectorGroupChat(
        [AssistantAgent("analyst", model_of(DRAW, "Red.")), session.agent("runner")],
        selector,
        termination_condition=MaxMessageTermination(4),
        allow_repeated_speaker=True,
    )

    await print_messages(team.run_stream(task="Draw"))
    await team.load_state(json.loads(json.dumps(await team.save_state())))

    assert "Files written: chart.png\nchart.png:\n<image>" in capsys.readouterr().out
    assert pictures_seen_by(selector) == []


async def test_pictures_are_few_and_can_be_turned_off(session):
    code = "from PIL import Image\nfor n in range(6): Image.new('L', (9, {})).save(f'{{n}}.jpg')"
    many, none = (model_of(fenced(code.format(n)), "TERMINATE", vision=True) for n in (1, 2))

    await team_of(many, session.agent("runner")).run(task="Draw")
    await team_of(none, session.agent("runner", pictures=False)).run(task="Draw")

    assert (pictures_seen_by(many), pictures_seen_by(none)) == ([(9, 1)] * 4, [])


def encoded(mode, size, kind="PNG"):
    Pillow.new(mode, size).save(content := io.BytesIO(), kind)
    return content.getvalue()


def test_a_hostile_picture_is_left_out():
    jpeg = encoded("L", (8, 8), "JPEG")

    assert decoded(jpeg)
    assert not decoded(jpeg + b"\xff\xda" * 100)
    assert not decoded(encoded("1", (6_000, 6_000)))
    assert not decoded(encoded("1", (1, 20_000)))
    assert not decoded(encoded("L", (8, 8), "TIFF"))
    assert not decoded(encoded("L", (80, 80))[:45])


def test_a_large_clear_picture_is_made_small_and_white():
    picture = decoded(encoded("RGBA", (2_400, 100))).image

    assert (picture.size, picture.getpixel((0, 0))) == ((1_200, 50), (255, 255, 255))


async def test_a_session_that_the_policy_makes_confidential_shows_no_picture(team, tmp_path):
    (tmp_path / "staff.csv").write_text("name,salary\nAda,1\n")
    team.set_policy('confidential = ["staff.csv"]')
    model = model_of(DRAW, "TERMINATE", vision=True)
    async with team.session(work_dir=tmp_path) as session:
        assert "'salary'" in await reply_of(session.agent("runner"), text("What is in it?"))
        running = asyncio.create_task(team_of(model, session.agent("runner")).run(task="Draw"))
        await team.reviewer.decide("release", await team.request_that_is("awaiting_release"))
        await running

    assert "Files written: chart.png" in told(model)[0]
    assert pictures_seen_by(model) == []


async def test_a_masked_name_stays_masked_as_a_picture_and_when_it_is_deleted(team):
    name = f"card_{card(1)}.png"
    replies = [DRAW.replace("chart.png", name), fenced(f"import os\nos.remove('{name}')")]
    model = model_of(*replies, "TERMINATE", vision=True)
    async with team.session() as session:
        await team_of(model, session.agent("runner")).run(task="Draw")

    assert "Files deleted: card_[card:" in told(model)[1]
    assert card(1) not in str(told(model))


async def test_one_approval_of_a_fenced_block_covers_its_run_and_shows_it_bare(team):
    async with team.session() as session:
        block = CodeBlock("~~~python\nimport socket\nprint(6 * 7)\n~~~", "python")
        running = asyncio.create_task(
            stock_agent(session).execute_code_block([block], CancellationToken())
        )
        page = await team.reviewer.get(f"/requests/{await team.request_that_is('pending')}/")
        await team.approve_next()

        assert (await running).output == "42\n"
    assert "~~~" not in page.text
    assert team.statuses() == ["finished"]
