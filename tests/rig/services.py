"""Real servers that a test starts on loopback, and may kill."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import boto3
import psycopg


def free_port():
    """Below the range of outgoing connections, so that none takes it during a restart."""
    while True:
        with socket.socket() as probe:
            port = 10_000 + uuid.uuid4().int % 20_000
            if probe.connect_ex(("127.0.0.1", port)):
                return port


def new_database(server_url):
    name = f"console_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    return f"{server_url}/{name}"


class Service:
    user = None
    crash_signal = signal.SIGKILL

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="mayrun-service-"))
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user
            )
        deadline = time.monotonic() + 60
        while not self.answers():
            assert self._process.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def crash(self):
        self._process.send_signal(self.crash_signal)
        self._process.wait(60)

    def answers(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.port))


class PostgreSQL(Service):
    # It refuses to run as root.
    user = None if os.geteuid() else "nobody"
    # Every process quits at once, and the next start recovers from the log.
    crash_signal = signal.SIGQUIT

    def __init__(self):
        super().__init__()
        self.url = f"postgresql://mayrun@127.0.0.1:{self.port}"
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = Path(found).parent
        options = ["--username=mayrun", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        subprocess.run(
            [found, *options, "--no-sync", "data"],
            cwd=self.folder,
            user=self.user,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def command(self):
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [self._programs / "postgres", "-D", "data", "-N", "300", *where]

    def answers(self):
        try:
            psycopg.connect(f"{self.url}/postgres").close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


class Nginx(Service):
    """Passes one path on to a console, as the deployment guide has it, and no other."""

    location = upstream = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid pid; events {{}}
            http {{
                access_log access.log;
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.port};
                    location / {{ return 404; }}
                    location {self.location} {{
                        proxy_pass {self.upstream};
                        proxy_http_version 1.1;
                        proxy_set_header Host $http_host;
                        proxy_set_header Upgrade $http_upgrade;
                        proxy_set_header Connection $http_connection;
                        proxy_set_header X-Forwarded-For $remote_addr;
                        proxy_set_header X-Forwarded-Proto $scheme;
                        client_max_body_size 0;
                    }}
                }}
            }}
        """)
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        return [program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


class BucketStandIn(Service):
    """moto, which imitates S3."""

    def command(self):
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]

    def new_bucket(self):
        """Returns it, and the environment of a console that uses it."""
        credentials = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        url = f"http://127.0.0.1:{self.port}"
        s3 = boto3.resource("s3", endpoint_url=url, region_name="us-east-1", **credentials)
        bucket = s3.create_bucket(Bucket=uuid.uuid4().hex)
        return bucket, {name.upper(): value for name, value in credentials.items()} | {
            "AWS_ENDPOINT_URL": url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "MAYRUN_STORAGE_URL": f"s3://{bucket.name}/console",
        }
