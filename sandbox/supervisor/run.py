"""One run: its blocks in order, until one fails, the time is up or the host says stop."""

from __future__ import annotations

import marshal
import os
import select
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sandbox.supervisor import link, linux, scratch
from sandbox.supervisor.frames import CHUNK_BYTES, Settings
from sandbox.supervisor.hooks import ends_in_print
from sandbox.supervisor.needs import needs_of
from sandbox.supervisor.servers import ForkServers

# The kernel's queue of opened files takes longer than this to fill.
_LOOK_SECONDS = 0.01


class Step(NamedTuple):
    language: str
    code: str
    save_as: str | None
    # If `code` is a translation of IPython's `!` and `%` lines.
    as_written: str | None = None


class Interrupted(Exception):
    def __init__(self, ending: str) -> None:
        self.ending = ending


class Run:
    def __init__(
        self,
        settings: Settings,
        kit: scratch.Kit,
        servers: ForkServers,
        child_exits: int,
        timeout: int,
        pipe: tuple[int, int] | None = None,
    ) -> None:
        self._settings = settings
        self._kit = kit
        self._servers = servers
        self._child_exits = child_exits
        self._deadline = time.monotonic() + timeout
        self._output = link.Output(settings.output_bytes)
        self._groups: list[int] = []
        self.residents_lost = 0
        # One pipe for both streams keeps them in order.
        self._reader, self._writer = pipe or os.pipe()
        os.set_blocking(self._reader, False)

    def play(
        self, steps: list[Step], rules: scratch.Rules, catch_up: Callable[[], bool]
    ) -> tuple[str, int | None]:
        """Return the ending and the exit status. No process of the run outlives this call.

        `catch_up` is called all the while, and again at once if it says that it is behind.
        """
        self._catch_up = catch_up
        ending = "finished"
        code: int | None = 0
        self._servers.pause_loading()
        try:
            for number, step in enumerate(steps, 1):
                code = self._play_step(number, step, rules)
                if code:
                    break
        except Interrupted as interruption:
            ending, code = interruption.ending, None
        finally:
            self._end_processes()
        os.close(self._writer)
        while self._pass_on_output():
            pass
        os.close(self._reader)
        self._output.finish()
        return ending, code

    def more_to_report(self) -> dict[str, object]:
        return {}

    def _end_processes(self) -> None:
        spared = [resident.pid for resident in self._servers.residents]
        swept = linux.end_processes_but(spared)
        self.residents_lost = self._servers.count_damaged()
        if not swept or self._servers.spoiled:
            self._servers.spoiled = bool(spared)
            linux.end_processes(self._groups)

    def _play_step(self, number: int, step: Step, rules: scratch.Rules) -> int:
        try:
            self._kit.complete(rules)
            pid = self._start(step, self._save(number, step), rules)
        except OSError as error:
            self._output.add(f"Block {number} could not start: {error}\n".encode(errors="replace"))
            return 1
        self._groups.append(pid)
        return self._wait_for(pid)

    def _save(self, number: int, step: Step) -> Path:
        if step.save_as:
            script = Path(self._settings.workspace, step.save_as)
            script.parent.mkdir(parents=True, exist_ok=True)
            name, folder = str(script), None
        else:
            suffix = "py" if step.language == "python" else "sh"
            script = Path(self._settings.kit, f"block-{number}.{suffix}")
            name, folder = script.name, self._kit.descriptor
        # An earlier block may have left a link or a FIFO under this name.
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)
        new = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        with os.fdopen(new, "wb") as file:
            file.write(step.code.encode())
        if step.language != "python" or step.code.startswith("#!"):
            script.chmod(0o755)
        return script

    def _start(self, step: Step, script: Path, rules: scratch.Rules) -> int:
        settings = self._settings
        environment = scratch.environment(settings, step.language)
        if step.language == "python":
            source = self._set_translation_aside(step, script)
            folders = [Path(settings.workspace), script.parent][: 2 if step.save_as else 1]
            needs = needs_of(step.code, folders, Path(settings.home))
            order = marshal.dumps((str(script), source, environment, settings.oom_score, rules))
            if pid := self._servers.start(needs, order, self._writer, self._wait_until_readable):
                return pid
            command = scratch.python_command(script)
            if step.as_written or not ends_in_print(step.code.encode()):
                compiled = scratch.compiled_block(settings)
                command = [*scratch.python_command(compiled), str(script), source]
        else:
            command = [shutil.which("bash") or "/bin/sh", str(script)]
        pid = linux.spawn(command, environment, {1: self._writer, 2: self._writer})
        linux.set_oom_score(pid, settings.oom_score)
        return pid

    def _set_translation_aside(self, step: Step, script: Path) -> str:
        """Gives the file to compile. Tracebacks quote the script. A saved one stays Python."""
        if step.as_written is None or step.save_as:
            return str(script)
        source = script.rename(Path(self._settings.kit, "python", script.name))
        script.write_text(step.as_written, "utf-8", errors="replace")
        return str(source)

    def _wait_for(self, pid: int) -> int:
        while True:
            self._wait_until_readable(self._child_exits)
            os.read(self._child_exits, 4096)
            if (code := linux.reap(pid)) is not None:
                return code

    def _wait_until_readable(self, *descriptors: int) -> None:
        while (left := self._deadline - time.monotonic()) > 0:
            rest = 0 if self._catch_up() else _LOOK_SECONDS
            wait = max(0, min(left, rest, self._output.due - time.monotonic()))
            ready = select.select([self._reader, *descriptors, link.INCOMING], [], [], wait)[0]
            if self._reader in ready:
                self._pass_on_output()
            self._output.send_if_due()
            if link.INCOMING in ready:
                link.receive()  # mid-run, the host sends only STOP
                raise Interrupted("stopped")
            if any(descriptor in ready for descriptor in descriptors):
                return
        raise Interrupted("timed_out")

    def _pass_on_output(self) -> bool:
        with suppress(BlockingIOError):
            data = os.read(self._reader, CHUNK_BYTES)
            self._output.add(data)
            return bool(data)
        return False
