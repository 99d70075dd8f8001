"""The ipykernel's process, and the line on which it takes cells and answers, a JSON line each."""

from __future__ import annotations

import json
import os
import select
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from sandbox.supervisor import linux, scratch
from sandbox.supervisor.forked import wire
from sandbox.supervisor.frames import Settings
from sandbox.supervisor.jupyter import freezer

LINE = 3
_ANSWER_BYTES = 192 * 1024


class Gone(Exception):
    """It hung up, or said what no kernel would."""


class IPyKernel:
    def __init__(self, settings: Settings, kit: scratch.Kit) -> None:
        """Returns once it is ready for a cell. If it cannot start, the supervisor ends."""
        self._lasts = settings.keeps_ipykernel
        self._unread = b""
        self.is_alive = True
        # It holds its output open for life, so every run shares this pipe.
        self.output = os.pipe()
        os.set_blocking(self.output[0], False)
        kit.complete(scratch.import_rules(settings, [], []))
        program = Path(settings.kit, "ipykernel")
        program.write_text(settings.ipykernel, "utf-8")
        self.line, far = wire.new_line()
        self.pid = linux.spawn(
            [sys.executable, "-u", "-B", "-c", f"exec(open({str(program)!r}).read())"],
            scratch.environment(settings, "python"),
            {1: self.output[1], 2: self.output[1], LINE: far.fileno()},
        )
        far.close()
        linux.set_oom_score(self.pid, settings.oom_score)
        self._await_start()
        if self._lasts:
            self.settle()
        if not self.is_alive:
            sys.exit("The kernel cannot be frozen, because this engine refuses ptrace.")

    def _await_start(self) -> None:
        is_ready, said = self.line.recv(1), b""
        with suppress(BlockingIOError):
            said = os.read(self.output[0], 64 * 1024)
        if not is_ready:
            sys.exit(f"ipykernel ended: {said[-300:].decode(errors='replace')}")

    def ask(self, **order: object) -> None:
        if self._lasts:
            freezer.thaw(self.pid)
        try:
            self.line.sendall(json.dumps(order).encode() + b"\n")
        except OSError:
            raise Gone from None

    def answer_to(self, token: str) -> dict[str, Any] | None:
        """Never waits."""
        try:
            if select.select([self.line], [], [], 0)[0]:
                received = self.line.recv(_ANSWER_BYTES)
                if not received or len(self._unread + received) > _ANSWER_BYTES:
                    raise Gone
                self._unread += received
            *lines, self._unread = self._unread.split(b"\n")
            return next((each for each in map(json.loads, lines) if each["token"] == token), None)
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            raise Gone from None

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def settle(self) -> None:
        """When this returns, nothing in the sandbox runs."""
        self.is_alive = self.is_alive and self._lasts and freezer.freeze(self.pid)
        if not self.is_alive:
            self.signal(signal.SIGKILL)
            linux.end_processes([self.pid])

    def outlasts_wait_for(self, descriptor: int) -> bool:
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        poll.register(self.line, select.POLLHUP)
        return all(ready == descriptor for ready, _ in poll.poll())
