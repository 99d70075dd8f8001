"""AutoGen 0.2's line: `autogen` as the lock file has it and, when slow, Microsoft's last 0.2."""

import asyncio
import signal
import sys

import pytest
from autogen import UserProxyAgent

from mayrun import MayrunError
from tests.frameworks import scene
from tests.frameworks.programs.legacy_chat import WAYS
from tests.frameworks.scene import FIRST, SECOND
from tests.rig.autogen import fenced
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

CHAT = scene.PROGRAMS / "legacy_chat.py"
REPLIES = (f"I need a socket.\n{fenced(FIRST)}", fenced(SECOND), "TERMINATE")


def reply_to(session, text):
    config = {"executor": session.legacy_executor}
    proxy = UserProxyAgent("proxy", human_input_mode="NEVER", code_execution_config=config)
    return proxy.generate_reply([{"role": "user", "content": text}])


def assert_the_model_heard_both(team, model_server):
    refusal, result = model_server.heard[-3], model_server.heard[-1]
    scene.assert_both_were_told(team, refusal, result)
    assert (refusal[:11], result[:11]) == ("exitcode: 1", "exitcode: 0")
    assert scene.sessions_of(team) == [("A chat", "ended")]


@pytest.mark.parametrize("way", WAYS)
async def test_a_chat_is_reviewed(team, model_server, way):
    model_server.replies = list(REPLIES)

    chatting = asyncio.to_thread(WAYS[way], team.session("A chat"), model_server.url)
    await asyncio.gather(chatting, scene.reject_then_approve(team))

    assert_the_model_heard_both(team, model_server)
    page = await team.reviewer.get(f"/requests/{await team.request_that_is('rejected')}/")
    assert "I need a socket." in page.text


@pytest.fixture(scope="module")
def python_with_0_2(tmp_path_factory):
    needs = ["autogen-agentchat==0.2.40", "diskcache==5.6.4", "flaml==2.8.0", "numpy==1.26.4"]
    return scene.environment_with(tmp_path_factory.mktemp("legacy"), scene.client(), *needs)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("way", WAYS)
async def test_a_chat_is_reviewed_on_0_2_40(team, model_server, python_with_0_2, way):
    model_server.replies = list(REPLIES)

    async with scene.started(team, python_with_0_2, CHAT, way, model_server.url) as process:
        await eventually(team.statuses, seconds=180)
        await asyncio.gather(scene.printed_by(process), scene.reject_then_approve(team))

    assert_the_model_heard_both(team, model_server)


@pytest.mark.parametrize("way", ["plain", "async chat in async with"])
async def test_ctrl_c_withdraws_the_request(team, model_server, way):
    model_server.replies = list(REPLIES)
    async with scene.started(team, sys.executable, CHAT, way, model_server.url) as process:
        await eventually(lambda: team.statuses() == ["pending"], seconds=90)

        process.send_signal(signal.SIGINT)

        await asyncio.wait_for(process.wait(), 30)
    assert team.statuses() == ["withdrawn"]
    assert scene.sessions_of(team) == [("A chat", "ended")]


async def test_fences_are_read_as_0_2s_users_expect(session):
    blocks = [fenced("print('```')"), fenced("print(2)", ""), fenced("not code!", "")]

    ran = reply_to(session, [{"type": "text", "text": "\n".join([*blocks, fenced("{}", "json")])}])

    assert ran == "exitcode: 0 (execution succeeded)\nCode output: ```\n2"
    assert "no closing fence" in reply_to(session, f"{fenced('print(1)')}\n```python\nprint(")
    assert reply_to(session, fenced("\0\udc80", "")) == ""


def test_reasoning_and_a_later_fragment_of_feedback_do_not_run(session):
    config = {"executor": session.legacy_executor}
    proxy = UserProxyAgent("proxy", human_input_mode="NEVER", code_execution_config=config)
    texts = [f"<think>{fenced('print(1)')}</think>{fenced('print(2)')}", fenced("    return 3")]

    reply = proxy.generate_reply([{"role": "user", "content": text} for text in texts])

    assert reply.endswith("Code output: 2")


def test_work_dir_gets_its_files_back(team, tmp_path):
    with team.session(work_dir=tmp_path) as session:
        reply = reply_to(session, fenced("open('out.txt', 'w').write('kept')"))

    assert "Files written: out.txt" in reply
    assert (tmp_path / "out.txt").read_text() == "kept"
    assert "The session is not open" in reply_to(session, fenced("print(1)"))


def test_a_plain_with_raises_what_async_with_does(team):
    with pytest.raises(MayrunError, match="does not exist"), team.session(inputs="gone.csv"):
        pass
    with team.session() as session:
        with pytest.raises(MayrunError, match="entered once"), session:
            pass
        assert asyncio.run(session.run("print('still open')")).output == "still open\n"
