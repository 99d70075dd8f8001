import asyncio
import socket

import httpx
import pytest

from mayrun import Console, MayrunError
from tests.rig.autogen import fenced, stock_agent, team_of, told
from tests.rig.team import Team


async def test_bad_code_gets_a_clear_message_and_the_session_goes_on(session):
    for code, language, cause in [
        ("graph LR", "mermaid", "'mermaid' cannot be run. Use python, sh or bash."),
        ("", "python", "The code is empty."),
        ("print('\0')", "python", "Line 1 has a NUL character."),
        ("print('\udc80')", "python", "not valid Unicode"),
        ("#" * 20_000_000, "python", "The limit is 1,048,576."),
        ("# filename: ../up.py\nprint(1)", "python", "../up.py"),
    ]:
        result = await session.run(code, language)
        assert result.exit_code != 0
        assert cause in result.output

    assert (await session.run("print('still', 'here')")).output == "still here\n"


async def test_unstorable_words_around_the_code_do_not_lose_the_request(session):
    chat, model = team_of(session.agent("runner"), "\0\udc80" + "x" * 50_000 + fenced("print(1)"))

    await chat.run(task="\0")

    assert told(model) == ["1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"inputs": ["no/such.csv"]}, "such.csv does not exist"),
        ({"inputs": ["/dev/null"]}, "not a file or a folder"),
        ({"timeout": 601}, "from 1 to 600 seconds"),
        ({"timeout": "soon"}, "timeout"),
        ({"profile": "roomy"}, "may not use the profile 'roomy'. It has: default, jupyter."),
        ({"title": " "}, "Give the session a title"),
        ({"title": "x" * 201}, "The limit is 200"),
    ],
)
async def test_a_session_that_cannot_open_says_why(team, options, cause):
    with pytest.raises(MayrunError, match=cause):
        await team.session(**options).__aenter__()


async def test_an_oversized_file_is_refused_before_it_is_sent(team, tmp_path):
    with (tmp_path / "huge.bin").open("wb") as huge:
        huge.truncate(257 * 2**20)

    with pytest.raises(MayrunError, match=r"huge\.bin is larger than 256 MiB"):
        await team.session(inputs=[tmp_path / "huge.bin"]).__aenter__()


@pytest.mark.parametrize(
    "path", ["/sign-in/", f"/api/v1/sessions/{'0' * 8}{'-0000' * 4}{'0' * 8}/inputs"]
)
async def test_an_oversized_body_is_refused_unread(console, path):
    host, port = console.url.removeprefix("http://").split(":")
    reader, writer = await asyncio.open_connection(host, port)

    writer.write(f"PUT {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 9000000\r\n\r\n".encode())

    assert b" 413 " in await reader.readuntil(b"The limit is 8,388,608.")
    writer.close()


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[]", b'{"key": 1}', b"[" * 100_000])
async def test_a_malformed_body_gets_a_message(team, body):
    async with team.api() as api:
        answer = await api.post("/sessions", content=body)

    assert (answer.status_code, answer.json()["error"]) == (400, "invalid")


async def test_a_bad_token_says_how_to_get_one(console):
    with pytest.raises(MayrunError, match="mayrun token create"):
        await Console(console.url, "mayrun_wrong").session("Mine").__aenter__()


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"MAYRUN_URL": "", "MAYRUN_TOKEN": "t"}, "MAYRUN_URL is not set"),
        ({"MAYRUN_URL": "localhost:8000", "MAYRUN_TOKEN": "t"}, "must start with http"),
        ({"MAYRUN_URL": "http://localhost", "MAYRUN_TOKEN": "two words"}, "not a token"),
    ],
)
def test_bad_settings_are_named(monkeypatch, environment, cause):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(MayrunError, match=cause):
        Console.from_env()


async def test_an_unreachable_console_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"

        with pytest.raises(MayrunError, match=f"{url} does not answer"):
            await Console(url, "token", reconnect_timeout=0).session("Mine").__aenter__()


@pytest.mark.slow
async def test_a_console_that_goes_away_does_not_end_the_team(own_console):
    team = Team(own_console().start())
    async with team.session(reconnect_timeout=0) as session:
        team.console.kill()
        chat, model = team_of(stock_agent(session), fenced("print(1)"))

        await chat.run(task="Go")

    assert "The code did not run. The Mayrun console at" in told(model)[0]


async def test_a_token_revoked_mid_wait_is_a_refusal(team):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run("import socket"))
        await team.request_that_is("pending")

        team.console.succeed("token", "revoke", "analysts", "--team", team.name)

        assert "revoked" in (await waiting).output
    assert team.statuses() == ["withdrawn"]


async def test_a_session_that_is_not_open_says_so(team):
    assert "not open" in (await team.session().run("print(1)")).output


async def test_a_submit_whose_answer_was_lost_does_not_hold_up_the_next(team, monkeypatch):
    send = httpx.AsyncClient.request

    async def lose_the_answer(*arguments, **options):
        await send(*arguments, **options)
        raise httpx.ReadError("reset")

    async with team.session(reconnect_timeout=0) as session:
        with monkeypatch.context() as patched:
            patched.setattr(httpx.AsyncClient, "request", lose_the_answer)
            # The same call would have run it, had it needed no person.
            assert (await session.run("import socket")).status == "unknown"

        assert (await session.run("print('next')")).output == "next\n"
    assert team.statuses() == ["withdrawn", "finished"]


async def test_endless_headers_are_cut_off(console):
    reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(console.url).port)
    writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\nPadding: " + b"x" * 70_000)

    assert (await reader.readline()).startswith(b"HTTP/1.1 400")
    writer.close()
