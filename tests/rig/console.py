"""A real console in a process of its own, with real Docker behind it."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property

import docker
import psycopg

from sandbox.backends.base import CONSOLE_LABEL
from sandbox.backends.docker.backend import name_prefix
from sandbox.backends.docker.stream import remove
from sandbox.engine import ENGINE_ERRORS
from tests.rig.services import free_port, new_database

# Each warm sandbox loads pandas, which most tests would pay for and never use.
COLD = {"MAYRUN_WARM_SANDBOXES": "0"}


@dataclass(frozen=True)
class Ran:
    exit_code: int
    stdout: str
    stderr: str


class Process:
    """One `mayrun serve` or `mayrun runner`."""

    def __init__(self, python, command, environment, log):
        self._python, self._command, self._environment = python, command, environment
        self.log = log
        self.popen = self.url = None
        self.flags = ()

    def start(self):
        """After a restart it has the same address."""
        port = self.url.rpartition(":")[2] if self.url else str(free_port())
        arguments = [self._command, *(["--port", port] if self._command == "serve" else [])]
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                [*self._python, "-m", "console", *arguments, *self.flags],
                env=self._environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.announced = self.popen.stdout.readline()
        assert self.announced, self.log.read_text()
        if self._command == "serve":
            self.url = re.search(r"http://[\d.:]+", self.announced)[0]
        return self

    def kill(self, with_signal=signal.SIGKILL):
        if self.popen:
            self.popen.send_signal(with_signal)
            self.popen.wait(60)
            self.popen.stdout.close()


class LiveConsole:
    def __init__(self, folder, launcher=(), **environment):
        self._python = [*launcher, sys.executable]
        self.data = folder / "data"
        self.log = folder / "console.log"
        if (server := os.environ.get("TEST_POSTGRESQL")) and "DATABASE_URL" not in environment:
            environment["DATABASE_URL"] = new_database(server)
        self.environment = os.environ | {"MAYRUN_DATA": str(self.data)} | environment
        self.database_url = self.environment.get("DATABASE_URL")
        self.url = None
        self._processes = []
        self._server = self.another_process()
        self._operator = None

    @property
    def process(self):
        return self._server.popen

    def start(self, *flags):
        self._server.flags = flags
        self._start_operator()
        self.url = self._server.start().url
        return self

    def another_process(self, command="serve", **environment):
        environment = self.environment | environment
        self._processes.append(Process(self._python, command, environment, self.log))
        return self._processes[-1]

    def kill(self, with_signal=signal.SIGKILL):
        self._server.kill(with_signal)

    def close(self):
        for process in reversed(self._processes):
            process.kill(signal.SIGINT)
        if self._operator:
            # A test may have taken away the engine, or the database that has the console's id.
            with suppress(*ENGINE_ERRORS, ValueError):
                self._remove_volumes()
            self._operator.communicate(timeout=30)

    def _remove_volumes(self):
        """Copies of datasets, and that of a self-test which was cut short. No sweep will come."""
        with closing(docker.from_env()) as engine:
            if not engine.volumes.list(filters={"label": CONSOLE_LABEL}):
                return
            for volume in self.volumes():
                users = {"volume": volume.name}
                for container in engine.containers.list(all=True, sparse=True, filters=users):
                    remove(container)
                with suppress(docker.errors.NotFound):
                    engine.api.remove_volume(volume.name)

    def run_alone(self, *arguments, **options):
        """A command in a process of its own, which the console has not been set up for."""
        command = [*self._python, "-m", "console", *map(str, arguments)]
        ran = subprocess.run(command, env=self.environment, capture_output=True, **options)
        return Ran(ran.returncode, ran.stdout.decode(), ran.stderr.decode())

    def _start_operator(self):
        self._operator = self._operator or subprocess.Popen(
            [*self._python, "-m", "tests.rig.operator"],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def operate(self, name, *arguments, **options):
        self._start_operator()
        print(json.dumps([name, arguments, options]), file=self._operator.stdin, flush=True)
        return json.loads(self._operator.stdout.readline())

    def command(self, *arguments, stdin=None):
        return Ran(*self.operate("command", *map(str, arguments), stdin=stdin))

    def succeed(self, *arguments, stdin=None):
        ran = self.command(*arguments, stdin=stdin)
        assert ran.exit_code == 0, ran.stderr
        return ran.stdout.strip()

    def query(self, sql, *values):
        values = [value.hex if isinstance(value, uuid.UUID) else value for value in values]
        if self.database_url:
            with psycopg.connect(self.database_url, autocommit=True) as database:
                cursor = database.execute(sql.replace("?", "%s"), values or None)
                return cursor.fetchall() if cursor.description else []
        with (
            closing(sqlite3.connect(self.data / "mayrun.sqlite3", timeout=20)) as database,
            database,
        ):
            return database.execute(sql, values).fetchall()

    @cached_property
    def id(self):
        return self.operate("console_id")

    def containers(self, session=None):
        """A sandbox that was started warm has its session in its name only."""
        filters = {"label": f"{CONSOLE_LABEL}={self.id}"}
        if session:
            filters["name"] = name_prefix(str(id_in(session.url)))
        with closing(docker.from_env()) as engine:
            return engine.containers.list(all=True, filters=filters, ignore_removed=True)

    def volumes(self):
        with closing(docker.from_env()) as engine:
            return engine.volumes.list(filters={"label": f"{CONSOLE_LABEL}={self.id}"})


def id_in(url):
    return uuid.UUID(url.rstrip("/").rpartition("/")[2])
