"""The deepagents backend, on the real package and a real console."""

import asyncio
import json
import operator
from typing import Annotated, TypedDict

import pytest

from tests.frameworks.scene import CHECKOUT, PROGRAMS, printed_by, started
from tests.rig.team import Team
from tests.rig.values import KEY, placeholders
from tests.rig.waiting import eventually

KEY_OF = "SELECT key FROM approvals_request WHERE id = ?"


@pytest.mark.slow
async def test_the_example_asks_a_person_only_about_its_command(
    console, python_with, tmp_path, monkeypatch
):
    team = Team(console, "review-all")
    monkeypatch.chdir(tmp_path)
    example = CHECKOUT / "examples/deepagents_backend.py"

    async with started(team, python_with("deepagents"), example) as agent:
        await eventually(lambda: "pending" in team.statuses(), seconds=120)
        assert team.statuses() == ["finished", "finished", "pending"]
        page = await team.reviewer.get(f"/requests/{await team.request_that_is('pending')}/")
        assert "This also runs" in page.text
        await team.approve_next()
        printed = await printed_by(agent)

    assert "total: 42" in printed
    assert "6 * 7" in (tmp_path / "work/report.py").read_text()


@pytest.mark.frameworks
async def test_a_killed_agent_replays_its_edit_and_gets_the_stored_result(
    team, python_with, tmp_path
):
    (work := tmp_path / "work").mkdir()
    (work / "notes.txt").write_text("a")
    calls = [
        ("haystack", {}),
        ("edit_file", {"file_path": "/workspace/notes.txt", "old_string": "a", "new_string": "aa"}),
        ("grep", {"pattern": "needle", "path": "/offloaded", "output_mode": "content"}),
        ("execute", {"command": "cat notes.txt"}),
    ]
    python = python_with("deepagents", "langgraph-checkpoint-sqlite")
    command = [python, PROGRAMS / "deep_agent.py", tmp_path / "saved", work, json.dumps(calls)]

    async with started(team, *command):
        await eventually(lambda: "awaiting_release" in team.statuses(), seconds=120)
    await team.reviewer.decide("release", await team.request_that_is("awaiting_release"))
    async with started(team, *command) as agent:
        told = json.loads(await printed_by(agent))

    assert "/offloaded/large_tool_results/" in told[0]
    assert ("replaced 1" in told[1], "needle" in told[2]) == (True, True)
    assert told[3].startswith("aa\n")
    assert team.statuses() == ["finished", "finished"]
    assert {each.name: each.read_text() for each in work.iterdir()} == {"notes.txt": "aa"}


@pytest.mark.slow
async def test_one_step_that_does_the_same_twice_does_it_twice(team):
    from langgraph.graph import StateGraph

    class State(TypedDict):
        seen: Annotated[list, operator.add]

    async with team.session(key="twice") as session:
        backend = session.deepagents_backend()
        await backend.awrite("/workspace/n", "x")

        def step(_):
            for _ in range(2):
                backend.edit("/workspace/n", "x", "xo")
            return {"seen": [backend.read("/workspace/n").file_data["content"]]}

        graph = StateGraph(State).add_node(step).set_entry_point("step").compile()
        assert await graph.ainvoke({"seen": []}) == {"seen": ["xoo"]}

    keys = [team.console.query(KEY_OF, each)[0][0] for each in team.requests()]
    assert [key.startswith("step:") for key in keys] == [False, True, True, True]


@pytest.mark.slow
async def test_what_a_model_could_be_given_is_masked(team, tmp_path):
    (memory := tmp_path / "memory.md").write_bytes(f"Hello\r\nkey {KEY}\r\n".encode())

    async with team.session(inputs=[memory]) as session:
        backend = session.deepagents_backend()
        read = (await backend.aread("/workspace/memory.md")).file_data["content"]
        found = await backend.agrep("key")
        (downloaded,) = await backend.adownload_files(["/workspace/memory.md"])

    (secret,) = placeholders(read)
    assert read.startswith(f"Hello\nkey {secret}\n[The rest is from Mayrun")
    assert "Mayrun masked secrets" in read
    assert found.matches == [{"path": "/workspace/memory.md", "line": 2, "text": f"key {secret}"}]
    assert downloaded.content == f"Hello\r\nkey {secret}\r\n".encode()


@pytest.mark.slow
async def test_a_discarded_change_is_an_error_with_the_reviewers_reason(team, tmp_path):
    (tmp_path / "data.txt").write_text("mine")

    async with team.session(work_dir=tmp_path) as session:
        deleting = asyncio.create_task(session.deepagents_backend().adelete("/workspace/data.txt"))
        await team.reviewer.decide("discard", await team.request_that_is("awaiting_release"), "No!")
        error = (await deleting).error

    assert ("No file was changed" in error, "No!" in error) == (True, True)
    assert (tmp_path / "data.txt").read_text() == "mine"


@pytest.mark.slow
async def test_a_long_note_leaves_no_half_of_a_line_and_a_struck_change_is_an_error(team, tmp_path):
    lines = [f"{n}: {'x' * 90}" for n in range(300)]
    (data := tmp_path / "data.txt").write_text("\n".join(lines))

    async with team.session(inputs=[data], confidential=["data.txt"]) as session:
        backend = session.deepagents_backend()
        reading = asyncio.create_task(backend.aread("/workspace/data.txt"))
        held = await team.request_that_is("awaiting_release")
        await team.reviewer.decide("release", held, "Careful. " * 300)
        given = (await reading).file_data["content"].partition("\n[The rest is")[0].split("\n")
        writing = asyncio.create_task(backend.awrite("/workspace/new.txt", "x"))
        held = await team.request_that_is("awaiting_release")
        digest = await team.reviewer.digest_shown(held)
        await team.reviewer.post(f"/requests/{held}/release", digest=digest, strike_file="0")
        written = await writing

    assert "[not given]" in given
    assert all(each in (line, "[not given]") for each, line in zip(given, lines, strict=False))
    assert "struck" in written.error


@pytest.mark.slow
async def test_paths_timeouts_and_overwriting(session):
    backend = session.deepagents_backend(overwrite=True)
    for content in ("first", "second"):
        await backend.awrite('/workspace/a "b"\n.txt', content)

    assert "Use a path such as /workspace/a.txt" in (await backend.awrite("/a.txt", "x")).error
    assert "under /workspace" in (await backend.aread("/workspace/../etc/passwd")).error
    for pattern in ("*.txt", "/workspace/*.txt"):
        (match,) = (await backend.aglob(pattern)).matches
        assert match["path"] == '/workspace/a "b"\n.txt'
    assert "Each has 60 s" in (await backend.aexecute("echo hi", timeout=5)).output
    assert (await backend.aexecute("cat a*", timeout=120)).output == "second"
    assert (await backend.aexecute("seq 100000")).truncated


@pytest.mark.slow
async def test_a_comment_answers_a_reviewers_question(console):
    team = Team(console, "review-all")

    async with team.session() as session:
        backend = session.deepagents_backend()
        asking = asyncio.create_task(backend.aexecute("ls"))
        await team.reviewer.decide("ask", await team.request_that_is("pending"), "Why?")
        assert "# comments" in (await asking).output
        again = asyncio.create_task(backend.aexecute("# To see the files.\nls"))
        await team.approve_next()
        await again

    replies = [e["content"]["reason"] for e in team.events() if "replied" in e["event"]["kind"]]
    assert replies == ["To see the files."]


@pytest.mark.frameworks
async def test_a_file_operation_leaves_a_kernel_as_it_is(console):
    team = Team(console, "allow-all")

    async with team.session(profile="jupyter") as session:
        await session.run("n = 6")
        await session.deepagents_backend().awrite("/workspace/m.txt", "7")
        assert (await session.run("print(n * int(open('m.txt').read()))")).output == "42\n"
