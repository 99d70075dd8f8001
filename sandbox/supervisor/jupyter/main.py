"""The supervisor's loop and its runs, with an ipykernel. The sandbox lasts no longer than that."""

from __future__ import annotations

import json
import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sandbox.supervisor import link, linux, scratch
from sandbox.supervisor.frames import Settings
from sandbox.supervisor.jupyter.process import Gone, IPyKernel
from sandbox.supervisor.main import Supervisor
from sandbox.supervisor.run import Interrupted, Run, Step
from sandbox.supervisor.servers import ForkServers

# Together, and with the freezing, these stay within the grace that the host gives.
_INTERRUPTS = 2
_SECONDS_TO_OBEY = 1.5


def main() -> None:
    linux.protect_self()
    with suppress(link.HostGone):
        JupyterSupervisor(Settings(**json.loads(link.receive()[1]))).serve()


class JupyterSupervisor(Supervisor):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._ipykernel = IPyKernel(self._settings, self._kit)

    def _get_ready(self) -> None:
        super()._get_ready()
        if not self._ipykernel.outlasts_wait_for(link.INCOMING):
            raise link.HostGone

    def _resident(self) -> int | None:
        return self._ipykernel.pid

    def _new_run(self, timeout: int) -> Run:
        shared = (self._settings, self._kit, self._servers, self._child_exits, timeout)
        return CellRun(*shared, self._ipykernel)


class CellRun(Run):
    """Each Python block is a cell of the ipykernel. Shell blocks run as ever."""

    def __init__(
        self,
        settings: Settings,
        kit: scratch.Kit,
        servers: ForkServers,
        child_exits: int,
        timeout: int,
        ipykernel: IPyKernel,
    ) -> None:
        reader, writer = ipykernel.output
        super().__init__(
            settings, kit, servers, child_exits, timeout, (os.dup(reader), os.dup(writer))
        )
        self._ipykernel = ipykernel
        self._last_python = 0
        self._order: dict[str, Any] = {}
        self._tables: object = []
        self._left_early = False

    def play(
        self, steps: list[Step], rules: scratch.Rules, catch_up: Callable[[], bool]
    ) -> tuple[str, int | None]:
        numbers = [number for number, step in enumerate(steps, 1) if step.language == "python"]
        self._last_python = max(numbers, default=0)
        return super().play(steps, rules, catch_up)

    def more_to_report(self) -> dict[str, object]:
        alive = self._ipykernel.is_alive
        return {"cell": {"alive": alive, "left_early": self._left_early, "tables": self._tables}}

    def _end_processes(self) -> None:
        self._ipykernel.settle()

    def _play_step(self, number: int, step: Step, rules: scratch.Rules) -> int:
        self._order = {
            "token": os.urandom(8).hex(),
            "importable": rules[3],
            "clashes": rules[4],
            "tables": self._tables,
            "is_last": number == self._last_python,
        }
        return super()._play_step(number, step, rules)

    def _start(self, step: Step, script: Path, rules: scratch.Rules) -> int:
        if step.language != "python":
            return super()._start(step, script, rules)
        try:
            self._ipykernel.ask(code=step.code, **self._order)
        except Gone:
            self._ipykernel.is_alive = False
            raise OSError("the kernel has ended") from None
        return self._ipykernel.pid

    def _wait_for(self, pid: int) -> int:
        if pid != self._ipykernel.pid:
            return super()._wait_for(pid)
        try:
            while (status := self._status()) is None:
                self._wait_until_readable(self._child_exits, self._ipykernel.line.fileno())
        except Interrupted:
            self._interrupt()
            raise
        except Gone:
            self._ipykernel.is_alive = False
            self._ipykernel.signal(signal.SIGKILL)
            with suppress(ChildProcessError):
                ended = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                return 128 - ended if ended < 0 else ended
            return 1
        return status

    def _status(self) -> int | None:
        """The cell's exit status, once it has one."""
        with suppress(BlockingIOError):
            os.read(self._child_exits, 4096)
        if (ended := linux.reap(self._ipykernel.pid)) is not None:
            self._ipykernel.is_alive = False
            return ended
        if (answer := self._ipykernel.answer_to(self._order["token"])) is None:
            return None
        if type(status := answer.get("status")) is not int or not 0 <= status <= 255:
            raise Gone
        self._tables = answer.get("tables")
        self._left_early = self._left_early or not answer.get("reached_its_end")
        return status

    def _interrupt(self) -> None:
        """A cell that does not obey must not wake up inside the next, so it costs the kernel."""
        with suppress(Gone):
            for _ in range(_INTERRUPTS):
                self._ipykernel.signal(signal.SIGINT)
                deadline = time.monotonic() + _SECONDS_TO_OBEY
                while (left := deadline - time.monotonic()) > 0:
                    watched = [self._reader, self._child_exits, self._ipykernel.line.fileno()]
                    if self._reader in select.select(watched, [], [], left)[0]:
                        self._pass_on_output()
                    if self._status() is not None:
                        return
        self._ipykernel.is_alive = False
