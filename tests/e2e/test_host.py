"""A console shares its machine with other users, applications, folders and proxies."""

import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psycopg
import pytest

from mayrun._connection import Address
from sandbox.image import wheels
from sandbox.image.builder import ImageBuildFailed
from tests.rig.demo import running_demo
from tests.rig.services import PostgreSQL, new_database
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

MAYRUN = str(Path(sys.executable).with_name("mayrun"))
STORED = f"files/1/ab/{'ab' * 32}"


def open_to_others(folder):
    return [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]


def test_a_folder_that_was_open_is_closed_with_all_in_it(own_console):
    console = own_console()
    (console.data / "files/1/ab").mkdir(parents=True)
    for name in ("mayrun.sqlite3", "secret-key", "serve.lock", "destination-3.lock", STORED):
        (console.data / name).touch()
    for path in (console.data, *console.data.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)

    ran = console.run_alone("audit", "checkpoint", umask=0)

    assert ran.exit_code == 0, ran.stderr
    assert open_to_others(console.data) == []


def test_a_folder_that_everyone_shares_keeps_its_mode_and_its_other_files(own_console):
    console = own_console()
    console.data.mkdir()
    console.data.chmod(0o1777)
    for name in ("notes.txt", "mayrun.sqlite3"):
        (console.data / name).touch()
        (console.data / name).chmod(0o644)

    assert console.run_alone("policy", "show").exit_code == 0
    assert open_to_others(console.data) == [console.data, console.data / "notes.txt"]


@pytest.mark.parametrize("mode", [0o755, 0o775], ids=oct)
def test_a_project_folder_keeps_the_modes_of_its_owners_files(own_console, mode):
    console = own_console()
    theirs = ("uv.lock", "files/logo.png", "files/2024/report.pdf")
    for name in (*theirs, "mayrun.sqlite3", "serve.lock", STORED):
        (console.data / name).parent.mkdir(parents=True, exist_ok=True)
        (console.data / name).touch()
    for path in console.data.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    console.data.chmod(mode)

    assert console.run_alone("audit", "checkpoint").exit_code == 0

    still_open = {str(path.relative_to(console.data)) for path in open_to_others(console.data)}
    assert still_open == {".", "files", "files/2024", *theirs}
    assert console.data.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("policy chek", "No such command 'chek'"),
        ("serve --prot 1", "No such option"),
        ("token create --team new", "Missing argument"),
        ("user add ada --role amdin", "Invalid value"),
        ("restore missing.tar", "does not exist"),
    ],
)
def test_a_mistyped_command_makes_no_database(own_console, typed, said):
    console = own_console(DATABASE_URL="")

    ran = console.run_alone(*typed.split())

    assert (ran.exit_code, said in ran.stderr) == (2, True), ran.stderr
    assert list(console.data.glob("mayrun.sqlite3*")) == []


def test_commands_that_only_read_make_no_console(own_console, tmp_path):
    console = own_console(DATABASE_URL="")
    (tmp_path / "risky.py").write_text("import socket")

    checked = console.run_alone("policy", "check", tmp_path / "risky.py")
    verified = console.run_alone("audit", "verify")

    assert (checked.exit_code, "risky.py: review" in checked.stdout) == (0, True)
    assert (verified.exit_code, "There is no console in" in verified.stderr) == (1, True)
    assert not console.data.exists()


def test_another_applications_sqlite_file_is_refused(own_console):
    console = own_console(DATABASE_URL="")
    console.data.mkdir()
    with closing(sqlite3.connect(console.data / "mayrun.sqlite3")) as database:
        database.execute("CREATE TABLE orders (id int)")

    assert "such as orders" in console.run_alone("team", "list").stderr
    assert console.query("SELECT name FROM sqlite_master") == [("orders",)]


@pytest.fixture(scope="module")
def postgresql():
    with PostgreSQL() as server:
        yield server


def tables_of(console):
    ours = "SELECT tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information_)'"
    return {name for (name,) in console.query(ours)}


@pytest.mark.parametrize(
    "theirs",
    [
        "CREATE TABLE django_migrations (id int); CREATE TABLE orders (id int)",
        "CREATE SCHEMA shop; CREATE TABLE shop.orders (id int)",
    ],
)
def test_another_applications_database_is_refused_and_left_alone(postgresql, own_console, theirs):
    console = own_console(DATABASE_URL=new_database(postgresql.url))
    with psycopg.connect(console.database_url) as database:
        database.execute(theirs)
    before = tables_of(console)

    for command in ("policy check manage.py", "team list", "migrate"):
        manage = [sys.executable, "manage.py", *command.split()]
        ran = subprocess.run(manage, env=console.environment, capture_output=True, text=True)
        assert (ran.returncode, "Unset DATABASE_URL" in ran.stderr) == (1, True), ran.stderr
    assert tables_of(console) == before


def test_an_empty_database_is_taken_only_by_a_command_that_needs_one(postgresql, own_console):
    console = own_console(DATABASE_URL=new_database(postgresql.url))
    assert console.run_alone("policy", "check", "manage.py").exit_code == 0
    assert "Usage" in console.run_alone("audit").stderr
    assert tables_of(console) == set()

    cut_short = [sys.executable, "manage.py", "migrate", "auth"]
    subprocess.run(cut_short, env=console.environment, check=True, capture_output=True)
    assert "default" in console.run_alone("team", "list").stdout

    console.query("CREATE TABLE reports (id int)")
    assert "intact" in console.run_alone("audit", "verify").stdout


@pytest.fixture
def planted(tmp_path):
    """A working directory with modules that leave a mark if they are imported."""
    for name in ("console", "sandbox", "uv", "json"):
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    return tmp_path


async def test_the_daily_verify_imports_nothing_from_the_working_directory(own_console, planted):
    console = own_console()
    console.succeed("audit", "verify")
    console.query("UPDATE approvals_verification SET verified_at = '2020-01-01 00:00:00'")

    def verifications():
        return len(console.query("SELECT id FROM approvals_verification"))

    serve = [MAYRUN, "serve", "--port", "0"]
    with subprocess.Popen(serve, env=console.environment, cwd=planted) as server:  # noqa: ASYNC220
        try:
            await eventually(lambda: verifications() == 2 or (planted / "ran").exists(), 90)
        finally:
            server.terminate()

    assert not (planted / "ran").exists()


def test_a_build_takes_no_module_or_setting_from_the_working_directory(planted, monkeypatch):
    (planted / "uv.toml").write_text("planted [")
    (planted / "team.txt").write_text("not a requirement")
    monkeypatch.chdir(planted)

    with pytest.raises(ImageBuildFailed, match=r"team\.txt"):
        wheels.install(planted / "wheels", "x86_64-manylinux_2_36", Path("team.txt"), planted)
    assert not (planted / "ran").exists()


@pytest.fixture
def proxy():
    """The address of a listener that nothing may call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def proxy_variables(**urls):
    urls = {"no_proxy": ""} | urls
    return urls | {name.upper(): url for name, url in urls.items()}


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("http_proxy", "http"), ("all_proxy", "socks5"), ("socks_proxy", "http")],
)
async def test_the_client_reaches_loopback_directly(console, proxy, monkeypatch, variable, scheme):
    team = Team(console)
    reviewer = team.reviewer
    for name, url in proxy_variables(**{variable: f"{scheme}://{proxy}"}).items():
        monkeypatch.setenv(name, url)

    async with asyncio.timeout(20), team.session() as session:
        running = asyncio.create_task(session.run("import socket"))
        request_id = await team.request_that_is("pending")
        on_a_socket = "SELECT 1 FROM approvals_request WHERE id = ? AND waiter > ''"
        await eventually(lambda: console.query(on_a_socket, request_id))
        monkeypatch.undo()
        await reviewer.decide("reject", request_id)

        assert (await running).status == "rejected"


@pytest.mark.parametrize("host", ["localhost", "a.localhost.", "127.0.1.1", "[::1]", "0.0.0.0"])
def test_each_name_for_this_machine_is_exempt_and_no_other(host, monkeypatch):
    for name, url in proxy_variables().items():
        monkeypatch.setenv(name, url)

    assert not Address(f"http://{host}:8000", "token", 0).may_use_a_proxy
    assert Address("http://localhost.example", "token", 0).may_use_a_proxy


def test_the_console_reaches_loopback_directly(own_console, proxy):
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        ran = own_console(
            MAYRUN_CHECKPOINT_WEBHOOK=f"http://127.0.0.1:{server.server_port}",
            **proxy_variables(http_proxy=f"http://{proxy}", all_proxy=f"socks://{proxy}"),
        ).run_alone("audit", "checkpoint")
        server.shutdown()

    assert (ran.exit_code, received) == (0, [ran.stdout]), ran.stderr


async def test_the_demo_keeps_to_itself_and_its_closing_command_can_be_pasted(proxy, tmp_path):
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            said = {"role": "assistant", "content": "TERMINATE"}
            answer = {"model": "m", "choices": [{"message": said, "finish_reason": "stop"}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    shell = {
        "MAYRUN_DATA": "",
        "XDG_DATA_HOME": str(tmp_path / "Application Support"),
        "MAYRUN_SIGNING_KEY": str(tmp_path / "the-real-consoles-key"),
        **proxy_variables(http_proxy=f"http://{proxy}", all_proxy=f"socks5://{proxy}"),
    }
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        model = ["--model", "m", "--base-url", f"http://127.0.0.1:{server.server_port}/v1"]
        async with running_demo([MAYRUN], tmp_path / "unused", *model, **shell) as demo:
            printed = (await demo.until("To check it: (.*)\n"))[1]
        server.shutdown()

    pasted = await asyncio.create_subprocess_shell(
        printed, env=os.environ | shell, stdout=subprocess.PIPE
    )
    assert b"the console's key covers" in (await pasted.communicate())[0]
    assert not (tmp_path / "the-real-consoles-key").exists()
