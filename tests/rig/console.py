"""A real console in a process of its own, with real Docker behind it."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from dataclasses import dataclass

import docker

from sandbox.backends.docker import CONSOLE_LABEL, SESSION_LABEL


@dataclass(frozen=True)
class Ran:
    exit_code: int
    stdout: str
    stderr: str


class LiveConsole:
    def __init__(self, folder, launcher=(), **environment):
        self._python = [*launcher, sys.executable]
        self.data = folder / "data"
        self.log = folder / "console.log"
        self.environment = os.environ | {"MAYRUN_DATA": str(self.data)} | environment
        self.url = None
        self.process = None
        self._operator = subprocess.Popen(
            [*self._python, "-m", "tests.rig.operator"],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def start(self):
        """After a restart it has the same address."""
        port = self.url.rpartition(":")[2] if self.url else "0"
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._python, "-m", "console", "serve", "--port", port],
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        announced = re.search(r"http://[\d.:]+", self.process.stdout.readline())
        assert announced, self.log.read_text()
        self.url = announced[0]
        return self

    def kill(self, with_signal=signal.SIGKILL):
        self.process.send_signal(with_signal)
        self.process.wait(30)
        self.process.stdout.close()

    def close(self):
        if self.process:
            self.kill(signal.SIGINT)
        self._operator.communicate(timeout=30)

    def operate(self, name, *arguments, **options):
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
        with (
            closing(sqlite3.connect(self.data / "mayrun.sqlite3", timeout=20)) as database,
            database,
        ):
            return database.execute(sql, values).fetchall()

    def containers(self, session=None):
        labels = [f"{CONSOLE_LABEL}={self.operate('console_id')}"]
        if session:
            labels.append(f"{SESSION_LABEL}={id_in(session.url)}")
        with closing(docker.from_env()) as engine:
            return engine.containers.list(all=True, filters={"label": labels}, ignore_removed=True)


def id_in(url):
    return uuid.UUID(url.rstrip("/").rpartition("/")[2])
