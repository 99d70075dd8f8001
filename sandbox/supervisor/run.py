"""One run: its blocks in order, until one fails, the time is up or the host says stop."""

from __future__ import annotations

import os
import select
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sandbox.supervisor import kernel, link, scratch
from sandbox.supervisor.frames import CHUNK_BYTES
from sandbox.supervisor.output import Output
from sandbox.supervisor.settings import Settings


class Step(NamedTuple):
    language: str
    code: str
    save_as: str | None


class Interrupted(Exception):
    def __init__(self, ending: str) -> None:
        self.ending = ending


class Run:
    def __init__(
        self, settings: Settings, packages: list[str], child_exits: int, timeout: int
    ) -> None:
        self._settings = settings
        self._packages = packages
        self._child_exits = child_exits
        self._deadline = time.monotonic() + timeout
        self._output = Output(settings.output_bytes)
        self._groups: list[int] = []
        # One pipe for both streams keeps them in order.
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._reader, False)

    def play(self, steps: list[Step], importable: list[str] | None) -> tuple[str, int | None]:
        """Return the ending and the exit status. No process of the run outlives this call."""
        ending = "finished"
        code: int | None = 0
        try:
            for number, step in enumerate(steps, 1):
                code = self._play_step(number, step, importable)
                if code:
                    break
        except Interrupted as interruption:
            ending, code = interruption.ending, None
        finally:
            kernel.end_processes(self._groups)
        os.close(self._writer)
        while self._pass_on_output():
            pass
        os.close(self._reader)
        self._output.finish()
        return ending, code

    def _play_step(self, number: int, step: Step, importable: list[str] | None) -> int:
        try:
            scratch.write_kit(self._settings, importable, self._packages)
            pid = self._spawn(step, self._save(number, step))
        except OSError as error:
            self._output.add(f"Block {number} could not start: {error}\n".encode(errors="replace"))
            return 1
        self._groups.append(pid)
        kernel.prefer_for_oom_kill(pid)
        return self._wait_for(pid)

    def _save(self, number: int, step: Step) -> Path:
        if step.save_as:
            script = Path(self._settings.workspace, step.save_as)
            script.parent.mkdir(parents=True, exist_ok=True)
        else:
            suffix = "py" if step.language == "python" else "sh"
            script = Path(self._settings.kit, f"block-{number}.{suffix}")
        # An earlier block may have left a link or a FIFO under this name.
        script.unlink(missing_ok=True)
        with script.open("xb") as file:
            file.write(step.code.encode())
        if step.language != "python" or step.code.startswith("#!"):
            script.chmod(0o755)
        return script

    def _spawn(self, step: Step, script: Path) -> int:
        kit = self._settings.kit
        path = os.environ.get("PATH", os.defpath)
        environment = {"PATH": f"{kit}/bin:{path}", "HOME": self._settings.home, "LANG": "C.UTF-8"}
        if step.language == "python":
            command = [sys.executable, "-u", "-B", str(script)]
            environment["PYTHONPATH"] = f"{kit}/python"  # the hooks take it out again
        else:
            command = [shutil.which("bash") or "/bin/sh", str(script)]
        return os.posix_spawn(
            command[0],
            command,
            environment,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, self._writer, 1),
                (os.POSIX_SPAWN_DUP2, self._writer, 2),
            ],
            setsid=True,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )

    def _wait_for(self, pid: int) -> int:
        watched = [self._reader, self._child_exits, link.INCOMING]
        while (left := self._deadline - time.monotonic()) > 0:
            ready = select.select(watched, [], [], left)[0]
            if self._reader in ready:
                self._pass_on_output()
            if self._child_exits in ready:
                os.read(self._child_exits, 4096)
                if (code := kernel.reap(pid)) is not None:
                    return code
            if link.INCOMING in ready:
                link.receive()  # mid-run, the host sends only STOP
                raise Interrupted("stopped")
        raise Interrupted("timed_out")

    def _pass_on_output(self) -> bool:
        with suppress(BlockingIOError):
            data = os.read(self._reader, CHUNK_BYTES)
            self._output.add(data)
            return bool(data)
        return False
