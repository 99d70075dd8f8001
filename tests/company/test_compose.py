"""Brings up deploy/ as docs/guides/deployment.md says to, and uses it through its proxy."""

import asyncio
import re
import secrets
import shutil
import ssl
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import docker
import httpx
import pytest

from mayrun import Console, _connection
from tests.company import bases
from tests.rig.services import free_port
from tests.rig.waiting import eventually

pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]

CHECKOUT = Path(__file__).parents[2]
COMPOSE = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
PASSWORD = "correct horse battery"


class Deployment:
    def __init__(self, folder, engine):
        self.name, self._engine = f"mayrun-test-{secrets.token_hex(4)}", engine
        self._folder = folder / "checkout/deploy"
        leave_out = shutil.ignore_patterns(".venv", ".git", ".*_cache", ".env")
        shutil.copytree(CHECKOUT, self._folder.parent, ignore=leave_out)
        socket = engine.api.get_adapter(engine.api.base_url).socket_path
        self.url = f"https://localhost:{(port := free_port())}"
        settings = bases.build(engine, CHECKOUT, folder, self.name) | {
            "MAYRUN_IMAGE": f"{self.name}:mayrun",
            "HTTPS_ADDRESS": "127.0.0.1",
            "HTTPS_PORT": port,
            "POSTGRES_PASSWORD": secrets.token_hex(24),
            "REDIS_PASSWORD": secrets.token_hex(24),
            "DOCKER_SOCKET": socket,
            "DOCKER_GID": Path(socket).stat().st_gid,
        }
        lines = [
            (self._folder / "example.env").read_text(),
            *map("{0[0]}={0[1]}".format, settings.items()),
        ]
        (self._folder / ".env").write_text("\n".join(lines))

    def compose(self, *arguments, stdin=""):
        command = [*COMPOSE, "--project-name", self.name, *arguments]
        ran = subprocess.run(command, cwd=self._folder, input=stdin, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout.strip()

    def mayrun(self, *arguments, stdin=""):
        return self.compose("exec", "-T", "web", "mayrun", *arguments, stdin=stdin)

    def containers(self, service):
        return [
            self._engine.containers.get(key) for key in self.compose("ps", "-q", service).split()
        ]

    def remove(self):
        self.compose("down", "--volumes", "--timeout", "20")
        for tag in ("mayrun", *bases.RECIPES, "root"):
            with suppress(docker.errors.ImageNotFound):
                self._engine.images.remove(f"{self.name}:{tag}")


@pytest.fixture
def deployment(tmp_path):
    with closing(docker.from_env(timeout=600)) as engine:
        deployment = Deployment(tmp_path, engine)
        try:
            deployment.compose("build")
            deployment.compose("up", "--detach")
            yield deployment
        finally:
            print(deployment.compose("logs", "--tail", "30"))
            deployment.remove()


async def trusted_authority(deployment, path):
    (proxy,) = deployment.containers("proxy")

    def read():
        found = proxy.exec_run(["cat", "/data/caddy/pki/authorities/local/root.crt"])
        return not found.exit_code and found.output

    path.write_bytes(await eventually(read))
    return ssl.create_default_context(cafile=path)


async def post(browser, path, **fields):
    headers = {"X-CSRFToken": browser.cookies["csrftoken"], "Origin": str(browser.base_url)}
    return await browser.post(path, data=fields, headers=headers)


async def test_the_deployment_takes_a_request_from_agent_to_record(
    deployment, tmp_path, monkeypatch
):
    authority = await trusted_authority(deployment, tmp_path / "root.crt")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.crt"))
    monkeypatch.setattr(_connection, "_tls", _connection._tls.__wrapped__)
    deployment.mayrun("user", "add", "ada", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    agents = Console(deployment.url, deployment.mayrun("token", "create", "analysts"))

    async with httpx.AsyncClient(base_url=deployment.url, verify=authority, timeout=30) as browser:

        async def has_runner():
            report = await browser.get("/readyz")
            return report.is_success and report.json()["runner"]

        async def waiting_page():
            found = re.search(r"/requests/[0-9a-f-]{36}/", (await browser.get("/")).text)
            return found and found[0]

        await eventually(has_runner, seconds=120)
        assert "max-age" in (await browser.get("/sign-in/")).headers["Strict-Transport-Security"]
        assert (await post(browser, "/sign-in/", username="ada", password=PASSWORD)).is_redirect
        async with agents.session("Through the proxy") as session:
            running = asyncio.create_task(session.run("import os; print(os.getuid() > 0)"))
            page = await eventually(waiting_page, seconds=120)
            deployment.containers("web")[0].stop()
            digest = re.search(r'name="digest" value="(\w+)"', (await browser.get(page)).text)[1]
            assert (await post(browser, f"{page}approve", digest=digest)).is_success

            assert (await running).output == "True\n"

    deployment.compose("start", "web")
    assert "The record is intact" in deployment.mayrun("audit", "verify")
    for web in deployment.containers("web"):
        assert "docker.sock" not in str(web.attrs["Mounts"])
    (runner,) = deployment.containers("runner")
    assert runner.exec_run(["test", "-e", "/data/signing-key"]).exit_code == 1
