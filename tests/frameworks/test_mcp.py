"""What holds on both transports, with the SDK's client."""

import base64
import io
import uuid

import pytest
from PIL import Image

from mayrun._adapters.mcp.pictures import media_type_of
from tests.frameworks import scene
from tests.frameworks.mcp_hosts import (
    asking,
    awaited,
    finished,
    over_http,
    over_stdio,
    said_to,
    text_of,
)
from tests.frameworks.scene import FIRST, SECOND, sessions_of
from tests.rig.team import Team
from tests.rig.values import SSN
from tests.rig.waiting import eventually

slow, frameworks = pytest.mark.slow, pytest.mark.frameworks
on_both = pytest.mark.parametrize(
    "host", [pytest.param(over_http, marks=slow), pytest.param(over_stdio, marks=frameworks)]
)
DRAW = "from PIL import Image\nImage.new('L', (30, 20)).save({!r})"


def timeline_of(team):
    """The path of the newest session's page."""
    rows = team.console.query(
        "SELECT s.id FROM approvals_session s JOIN approvals_team t ON t.id = team_id "
        "WHERE t.name = ? ORDER BY opened_at",
        team.name,
    )
    return f"/sessions/{uuid.UUID(str(rows[-1][0]))}/"


def pictures_in(result):
    images = [each for each in result.content if each.type == "image"]
    return [Image.open(io.BytesIO(base64.b64decode(each.data))).size for each in images]


@pytest.mark.parametrize(
    ("host", "mode"),
    [
        (over_http, "auto"),
        pytest.param(over_http, "legacy", marks=slow),
        pytest.param(over_stdio, "auto", marks=slow),
        pytest.param(over_stdio, "legacy", marks=frameworks),
    ],
)
async def test_calls_side_by_side_get_their_own_results_and_progress_meanwhile(team, host, mode):
    progress = []

    async def note(count, total, message):
        progress.append((count, message))

    async with host(team, mode, title="From a host") as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["run_code", "wait_for_result", "withdraw_code"]
        assert sessions_of(team) == []
        first = asking(client, FIRST, note, explanation="I need a socket.")
        path = f"/requests/{await team.request_that_is('pending')}/"
        waiting = f"Waiting for a reviewer: {team.console.url}{path}"
        await eventually(lambda: waiting in [message for _, message in progress])
        assert "I need a socket." in (await team.reviewer.get(path)).text
        second = asking(client, SECOND)
        await team.request_that_is("held")
        await scene.reject_then_approve(team)
        results = [await first, await second]
        assert "Packages:" in text_of(results[0])
        assert "Packages:" in (await client.list_tools()).tools[0].description
        assert (await asking(client, "1", language="cobol")).is_error

    scene.assert_both_were_told(team, *map(text_of, results))
    assert not any("Still unread" in text_of(result) for result in results)
    assert [result.is_error for result in results] == [True, False]
    assert [count for count, _ in progress] == list(range(1, len(progress) + 1))


@slow
@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_an_approval_lasts_overnight(own_console, python_with, transport):
    team = Team(own_console().start())
    program = python_with("mcp"), scene.PROGRAMS / "mcp_host.py"

    printed = await scene.overnight(team, *program, transport, "night", scene.ONCE)

    assert "runs: 1" in printed
    assert await scene.runs_in_sandbox(team, "night") == 1


@on_both
async def test_other_code_waits_behind_what_waits_and_no_result_is_lost(team, host):
    async with host(team, wait=1) as client:
        waiting = await asking(client, FIRST)
        assert not waiting.is_error
        assert text_of(waiting).startswith("Still waiting. Waiting for a reviewer.")
        assert f"/requests/{await team.request_that_is('pending')}/" in text_of(waiting)
        await team.approve_next()
        assert team.statuses() == ["approved"]

        # A model that only ever repeats its latest call gets on too.
        while "first ran" not in (earlier := await said_to(client, "print('other')")):
            assert "Still waiting" in earlier
        assert earlier.startswith("This is about code that you sent earlier.")
        assert "Still unread: the result of 1 request" in earlier
        assert await awaited(client) == "other"
        assert (await awaited(client)).endswith("Here is the last result again.\n\nother")

        await asking(client, SECOND)
        await team.reject_next("Not like that.")
        assert "Still unread" in await finished(client, "print('other')")
        assert "Not like that." in await awaited(client)
    assert team.statuses() == ["finished", "finished", "rejected", "finished"]


@on_both
async def test_cancelling_leaves_a_request_in_review_and_only_the_model_withdraws(team, host):
    async with host(team) as client:
        cancelled = asking(client, FIRST)
        page = await team.request_that_is("pending")
        present = "SELECT waiter, agent_seen_at FROM approvals_request WHERE id = ?"
        await eventually(lambda: host is over_http or team.console.query(present, page)[0][0])
        before = team.console.query(present, page)

        cancelled.cancel()

        await eventually(lambda: team.console.query(present, page) != before)
        await team.approve_next()
        assert team.statuses() == ["approved"]
        assert "first ran" in await awaited(client)

        unwanted = asking(client, SECOND)
        await team.request_that_is("pending")
        assert "Withdrew 1 request." in text_of(await client.call_tool("withdraw_code"))
        assert "withdrew" in text_of(await unwanted)
    assert team.statuses() == ["finished", "withdrawn"]


@frameworks
@pytest.mark.parametrize("host", [over_http, over_stdio])
async def test_a_long_run_outlasts_its_call_until_the_model_stops_it(team, host):
    async with host(team, wait=1) as client:
        while "running" not in team.statuses():
            waiting = await asking(client, "import time\ntime.sleep(50)")
            assert (text_of(waiting)[:13], waiting.is_error) == ("Still waiting", False)

        while "Withdrew 1" not in (text := text_of(await client.call_tool("withdraw_code"))):
            assert "Still waiting" in text
        assert "Stopped" in await awaited(client)
    assert team.statuses() == ["stopped"]


@on_both
async def test_charts_come_back_unless_their_name_is_masked_or_they_are_no_picture(team, host):
    names = ["chart.png", "photo.jpg", f"{SSN}.png"]
    code = "\n".join([*map(DRAW.format, names), "open('false.png', 'w').write('text')"])

    async with host(team) as client:
        result = await asking(client, f"{code}\nprint('ssn: {SSN}')")

    assert pictures_in(result) == [(30, 20)] * 2
    assert [each.mime_type for each in result.content if each.type == "image"] == [
        "image/png",
        "image/jpeg",
    ]
    assert SSN not in text_of(result)


@on_both
async def test_a_confidential_result_waits_for_its_release_and_has_no_picture(team, host, tmp_path):
    (tmp_path / "pay.csv").write_text("name,pay\nA,7\n")
    options = {"key": "pay", "confidential": "*.csv"}
    async with team.session(key="pay", inputs=[tmp_path / "pay.csv"], confidential=["*.csv"]):
        pass

    async with host(team, wait=1, **options) as client:
        code = DRAW.format("chart.png") + "\nprint(open('pay.csv').read())"
        while "to release its result" not in (text := await said_to(client, code)):
            assert text.startswith("Still waiting")
        assert "A,7" not in text
        await team.reviewer.decide("release", await team.request_that_is("awaiting_release"))
        result = await client.call_tool("wait_for_result")

    assert "A,7" in text_of(result)
    assert "Files written: chart.png" in text_of(result)
    assert pictures_in(result) == []


@pytest.mark.parametrize(
    ("host", "options"),
    [
        pytest.param(over_http, {}, marks=slow),
        pytest.param(over_stdio, {}, marks=frameworks),
        pytest.param(over_stdio, {"key": "k"}, marks=frameworks),
    ],
)
async def test_after_a_cap_or_a_reviewers_end_only_a_reviewer_lets_it_go_on(team, host, options):
    async with host(team, **options) as client:
        for _ in range(5):
            await asking(client, "(")
        capped = timeline_of(team)
        refusal = await asking(client, "print(1)")
        assert refusal.is_error
        assert "5 failed or rejected rounds" in text_of(refusal)
        assert f'"Let it go on", on the console\'s page {capped}' in text_of(refusal)

    # Neither a restart nor an erasure is consent.
    assert (await team.admin.post(f"{capped}erase", reason="Old")).is_redirect
    async with host(team, **options) as client:
        assert capped in await said_to(client, "print(1)")
        assert len(team.statuses()) == 5
        assert (await team.auditor.post(f"{capped}go-on")).status_code == 403
        assert "<button>Let it go on" in (await team.reviewer.get(capped)).text
        await team.reviewer.post(f"{capped}go-on")
        assert (await said_to(client, "print(1)")).startswith("1\n")

        ended = timeline_of(team)
        await team.reviewer.post(f"{ended}end")
        assert ended in await said_to(client, "print(2)")
        # The first consent is used up.
        await team.reviewer.post(f"{capped}go-on")
        assert "ended by a reviewer" in await said_to(client, "print(2)")
        await team.reviewer.post(f"{ended}go-on")
        assert "2\nThe earlier session had ended" in await said_to(client, "print(2)")

    assert len(sessions_of(team)) == 3
    kinds = [line["event"]["kind"] for line in team.events()]
    assert kinds.count("session.halt_lifted") == 2


@on_both
async def test_any_other_end_is_followed_by_a_new_session_once_all_is_read(team, host, tmp_path):
    (tmp_path / "in.txt").write_text("mine")
    options = {"input": tmp_path / "in.txt"} if host is over_stdio else {}
    async with host(team, key="k", wait=1, **options) as client:
        await asking(client, FIRST)
        await team.reject_next("Not like that.")
        async with team.session(key="k") as program:
            if host is over_http:
                await program.add([tmp_path / "in.txt"])
            await program.end()

        assert "Still unread" in await said_to(client, "print(open('in.txt').read())")
        assert "Not like that." in await awaited(client)
        assert (await finished(client, "print(open('in.txt').read())")).startswith("mine")
        assert sessions_of(team) == [("MCP session", "ended"), ("MCP session", "open")]


def encoded(size, kind, **options):
    picture = io.BytesIO()
    Image.new("1" if kind == "PNG" else "L", size).save(picture, kind, **options)
    return picture.getvalue()


def test_only_a_whole_picture_of_a_modest_size_is_passed_on():
    png, jpeg = encoded((8000, 1), "PNG"), encoded((1, 8000), "JPEG", progressive=True)
    unfit = [
        encoded((8001, 1), "PNG"),
        encoded((1, 8001), "JPEG"),
        encoded((5001, 5000), "PNG"),
        png[:-1],
        jpeg[:40] + b"\xff\xd9",
        jpeg[:-2] + b"\xff\xda" * 33 + b"\xff\xd9",
        b"",
    ]

    assert [media_type_of(png), media_type_of(jpeg)] == ["image/png", "image/jpeg"]
    assert list(map(media_type_of, unfit)) == [None] * len(unfit)
