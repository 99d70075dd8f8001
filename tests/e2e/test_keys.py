"""Calls that are made again, by another session object as another process would."""

import asyncio

import pytest
from websockets.asyncio.client import connect

from mayrun import Console, MayrunError
from mayrun._adapters.tool import tool_call
from tests.frameworks.scene import ONCE, runs_in_sandbox
from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

OTHER = "import socket\nprint('other')"


async def run_in(team, code=ONCE, session="night", **call):
    async with team.session(key=session) as rejoined:
        return await rejoined.run(code, **call)


async def test_an_approval_waits_for_its_agent_and_its_result_is_stored(team):
    waiting = await run_in(team, key="call 1", wait=0)
    await team.approve_next()
    [listed] = await Console(team.console.url, team.token).sessions()
    before = team.statuses()

    first = await run_in(team, key="call 1", wait=30)
    again = await run_in(team, key="call 1", wait=0)

    assert (waiting.status, waiting.exit_code, before) == ("pending", 1, ["approved"])
    assert listed.key == "night"
    assert [(r.key, r.is_ready, r.url) for r in listed.requests] == [("call 1", True, waiting.url)]
    assert (first.status, first.output, list(first.files)) == (
        "finished",
        "runs: 1\n",
        ["runs.txt"],
    )
    assert again == first
    assert await runs_in_sandbox(team, "night") == 1


async def test_a_key_with_other_code_is_a_conflict_and_harms_nothing(team):
    await run_in(team, key="k", wait=0)

    result = await run_in(team, OTHER, key="k")

    assert result.status == "error"
    assert "The key 'k' was already used for other code" in result.output
    assert team.statuses() == ["pending"]


async def test_another_token_has_its_own_keys(team):
    stranger = team.on(team.console)
    stranger.token = team.console.succeed("token", "create", "others", "--team", team.name)
    ours = await run_in(team, key="k", wait=0)

    async with stranger.session(key="night") as theirs:
        result = await theirs.run(OTHER, key="k", wait=0)
        await theirs.end()

    assert (result.status, team.statuses()) == ("pending", ["pending", "withdrawn"])
    assert result.url != ours.url
    assert await Console(team.console.url, stranger.token).sessions() == []


async def test_with_no_key_a_cancelled_call_is_joined_by_its_code_until_it_is_collected(team):
    killed = asyncio.create_task(run_in(team))
    await team.request_that_is("pending")
    killed.cancel()
    await asyncio.wait([killed])
    await team.reject_next("Not tonight.")

    told = await run_in(team)
    joined = team.statuses()
    await run_in(team)

    assert (told.status, joined) == ("rejected", ["rejected"])
    assert team.statuses() == ["rejected", "rejected"]


async def test_a_held_result_waits_for_its_agent(team, tmp_path):
    code = "open('Makefile', 'w').write('echo hello')"

    async def call():
        async with team.session(key="night", work_dir=tmp_path) as session:
            return await session.run(code, wait=0)

    while "awaiting_release" not in team.statuses():
        assert (await call()).status == "pending"
        if "pending" in team.statuses():
            await team.approve_next()
    await team.reviewer.decide("release", await team.request_that_is("awaiting_release"))

    assert (await call()).status == "finished"
    assert (tmp_path / "Makefile").read_text() == "echo hello"
    assert team.times_started() == 1


async def test_wait_works_without_a_key_and_leaving_then_withdraws(team, caplog):
    async with team.session() as session:
        waiting = await session.run(ONCE, wait=0)
        await team.approve_next()
        collected = await session.run(ONCE)
        await session.run(OTHER, wait=0)

    assert (waiting.status, collected.output) == ("pending", "runs: 1\n")
    assert team.statuses() == ["finished", "withdrawn"]
    assert "give `console.session` a `key`" in caplog.text


async def test_a_long_run_goes_on_after_its_call_has_returned(console):
    team, code = Team(console, "allow-all"), "import time\ntime.sleep(7)\nprint('done')"

    waiting, collected = await run_in(team, code, wait=0), await run_in(team, code)

    assert (waiting.status, collected.output) == ("pending", "done\n")
    assert team.statuses() == ["finished"]


async def test_withdrawing_by_key_lets_the_next_request_have_its_turn(team):
    await run_in(team, key="a", wait=0)
    await run_in(team, OTHER, key="b", wait=0)

    async with team.session(key="night") as session:
        counts = [await session.withdraw("a"), await session.withdraw("a")]
    await team.request_that_is("pending")

    assert (counts, team.statuses()) == ([1, 0], ["withdrawn", "pending"])


async def test_wait_holds_while_edits_cannot_go_up_past_a_call_that_blocks(team, tmp_path):
    async with team.session(key="night", work_dir=tmp_path) as session:
        blocking = asyncio.create_task(session.run(OTHER))
        await team.request_that_is("pending")
        (tmp_path / "new.txt").write_text("edited")

        waiting = await asyncio.wait_for(session.run("cat new.txt", "sh", wait=0), 10)
        await team.reject_next("No.")
        await blocking
        collected = await session.run("cat new.txt", "sh")

    assert (waiting.status, collected.output) == ("pending", "edited")


async def test_a_model_is_told_when_its_new_call_gets_a_result_that_is_out_of_date(team):
    async with team.session(key="night") as session:
        # As if the process had died before it took the result.
        async with team.api() as api:
            [listed] = (await api.get("/sessions")).json()["sessions"]
            body = {"key": "lost", "blocks": [{"language": "python", "code": "print(2)"}]}
            lost = (await api.post(f"/sessions/{listed['id']}/requests", json=body)).json()
            call = {"key": lost["id"], "digest": lost["digest"]}
            (await api.post(f"/requests/{lost['id']}/run", json=call)).raise_for_status()
        await session.run("print(3)")

        old = await tool_call(session._gateway, "print(2)", "python", "", "call 2").result()
        new = await tool_call(session._gateway, "print(2)", "python", "", "call 3").result()

    assert "Other code has run since" in old.output
    assert (new.output, team.times_started()) == ("2\n", 3)


async def test_an_ended_session_gives_its_results_and_runs_nothing_more(team):
    async with team.session(key="night") as session:
        first = await session.run("print(1)", key="k")
    await session.end()

    async with team.session(key="night") as session:
        again, new = await session.run("print(1)", key="k"), await session.run("print(2)")

    assert again == first
    assert session.end_reason == "The agent ended the session."
    assert new.status == "error"
    assert "open a session with a new key" in new.output


@pytest.mark.parametrize(
    "asked", [{"work_dir": "."}, {"confidential": ["*"]}, {"writable": ["a"]}, {"timeout": 5}]
)
async def test_rejoining_never_ignores_an_argument(team, asked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with team.session(key="night"):
        pass

    with pytest.raises(MayrunError, match=f"opened with another `{next(iter(asked))}`"):
        async with team.session(key="night", **asked):
            pass


@pytest.mark.parametrize("key", ["", "k" * 201, "a\nb", 7])
def test_a_bad_key_is_named_at_once(key):
    with pytest.raises(MayrunError, match="A key is printable text of 1 to 200"):
        Console("http://127.0.0.1:1", "token").session("A", key=key)


async def test_an_agent_that_dies_with_its_answer_in_hand_no_longer_counts_as_waiting(team):
    await run_in(team, key="k", wait=0)
    request_id = await team.request_that_is("pending")
    url = f"ws{team.console.url.removeprefix('http')}/api/v1/requests/{request_id}/watch"

    async with connect(url, additional_headers={"Authorization": f"Bearer {team.token}"}) as socket:
        await socket.recv()
        await team.reject_next("No.")
        await socket.recv()

    # Its webhook is told only then.
    waiting = (
        "SELECT 1 FROM approvals_request r JOIN approvals_team t ON t.id = team_id "
        "WHERE t.name = ? AND waiter != ''"
    )
    await eventually(lambda: not team.console.query(waiting, team.name))


async def test_a_process_that_forgets_exclude_uploads_nothing_that_stayed_behind(team, tmp_path):
    for name in ("sales.csv", "salaries.csv"):
        (tmp_path / name).write_text(name)
    async with team.session(key="night", work_dir=tmp_path, exclude=["salar*"]):
        pass

    async with team.session(key="night", work_dir=tmp_path) as session:
        result = await session.run("import os\nprint(os.listdir())")

    assert result.output.startswith("['sales.csv']\n")


async def test_another_projects_folder_is_not_merged_in(team, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for folder, names in {ours: ["notes.txt"], theirs: ["notes.txt", "taxes.txt"]}.items():
        folder.mkdir()
        for name in names:
            (folder / name).write_text(folder.name)
    async with team.session(key="night", work_dir=ours):
        pass

    with pytest.raises(MayrunError, match="looks like another project"):
        async with team.session(key="night", work_dir=theirs):
            pass

    assert [path.read_text() for path in theirs.iterdir()] == ["theirs", "theirs"]


async def test_a_session_that_a_reviewer_ended_is_listed_until_its_agent_has_heard(team):
    console = Console(team.console.url, team.token)
    await run_in(team, key="k", wait=0)
    [waiting] = await console.sessions()
    await team.reviewer.post(f"/sessions/{id_in(waiting.url)}/end")

    [ended] = await console.sessions()
    told = await run_in(team, key="k")

    assert [(each.status, each.is_ready) for each in ended.requests] == [("withdrawn", True)]
    assert ended.end_reason in told.output
    assert await console.sessions() == []
