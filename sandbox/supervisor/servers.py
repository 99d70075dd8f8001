"""The fork servers: starts them, loads their libraries between runs, and takes blocks to them.

Each keeps a spare forked in advance. A block goes to the spare alone, so no server ever sees code.
Whenever they cannot help, the answer is None, and the block gets a fresh interpreter.
"""

from __future__ import annotations

import os
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sandbox.supervisor import linux, scratch
from sandbox.supervisor.forked import wire
from sandbox.supervisor.forked.wire import (
    BARE,
    CHARTS,
    LINE,
    READY,
    SPARE,
    SPARE_IN_DEMAND,
    TABLES,
    UNFIT,
)
from sandbox.supervisor.frames import Settings
from sandbox.supervisor.needs import Needs

_POLL_SECONDS = 0.02
_ANY_CHANGE = os.WNOHANG | os.WUNTRACED | os.WCONTINUED
# A fork leans on the order of the interpreter's start-up, which these are known to share.
_KNOWN_VERSIONS = ((3, 9), (3, 14))


class Damaged(Exception):
    """A resident died, or something meddled with it."""


class Resident:
    """A process of the supervisor's own that outlives runs: a fork server, or its spare."""

    def __init__(self, pid: int, line: wire.Line, pristine: tuple[object, ...]) -> None:
        self.pid, self.line = pid, line
        self.paused = False
        self._pristine = pristine
        self._damaged = False

    def is_intact(self) -> bool:
        """Code of the same user can signal it, and change its limits and its scheduling."""
        try:
            self._damaged = self._damaged or self._has_hung_up() or self._shows_meddling()
        except OSError:
            self._damaged = True
        return not self._damaged

    def fork(self, request: int) -> Resident:
        near, far = wire.new_line()
        try:
            wire.give_descriptor(self.line, request, far.fileno())
            answer = self._read(wire.NUMBER_BYTES + len(READY))
        except (OSError, Damaged):
            self._damaged = True
            near.close()
            raise Damaged from None
        finally:
            far.close()
        pid = int.from_bytes(answer[: wire.NUMBER_BYTES], sys.byteorder)
        return Resident(pid, near, self._pristine)

    def hand_over(self, order: bytes, output: int) -> None:
        """Make a spare the block's own process."""
        try:
            wire.give_descriptor(self.line, 0, output)
            self.line.sendall(order)
        except OSError:
            raise Damaged from None
        finally:
            self.line.close()

    def pause(self) -> None:
        if not self.paused:
            self.paused = True
            self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        if self.paused and self.is_intact():
            self._signal(signal.SIGCONT)
            self.paused = False
            # Take the notice of our own signal, so that any later one is someone else's.
            with suppress(OSError):
                os.waitid(os.P_PID, self.pid, os.WCONTINUED | os.WNOHANG)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if select.select([self.line], [], [], _POLL_SECONDS)[0]:
                if not (part := self.line.recv(count - len(data))):
                    raise Damaged
                data += part
            elif not self.is_intact():
                raise Damaged
        return data

    def _has_hung_up(self) -> bool:
        """Unlike its id, its line cannot pass to another process."""
        poll = select.poll()
        poll.register(self.line, select.POLLHUP)
        return bool(poll.poll(0))

    def _shows_meddling(self) -> bool:
        # Before the state that a signal leads to, so that it cannot slip between the two.
        pending = linux.pending_signals(self.pid) - {signal.SIGCHLD}
        changed, status = os.waitpid(self.pid, _ANY_CHANGE)
        if self.paused:
            pending.discard(signal.SIGSTOP)
            changed = changed and not os.WIFSTOPPED(status)
        return bool(pending or changed) or linux.process_state(self.pid) != self._pristine


class ForkServers:
    def __init__(self, settings: Settings, packages: list[str]) -> None:
        self._servers: list[Resident] = []
        self._spares: dict[int, Resident] = {}
        self._used: set[int] = set()
        self._loading: Resident | None = None
        self._last_tier = min(settings.last_tier, _last_tier_of(packages))
        self._wanted = CHARTS if settings.preload else BARE
        self.spoiled = False
        oldest, newest = _KNOWN_VERSIONS
        # Only PID 1 inherits the processes that they fork.
        if (
            self._last_tier >= BARE
            and os.getpid() == 1
            and oldest <= sys.version_info[:2] <= newest
        ):
            # No code may run until it has read its source and protected itself.
            self._loading = _spawn(settings)
            self._finish_loading(self._loading)
            scratch.empty(Path(settings.kit))

    @property
    def residents(self) -> list[Resident]:
        return [*self._servers, *self._spares.values(), *filter(None, [self._loading])]

    def count_damaged(self) -> int:
        count = sum(not resident.is_intact() for resident in self.residents)
        self.spoiled = self.spoiled or count > 0
        return count

    def prepare_until_readable(self, descriptor: int) -> None:
        """Use the time between runs to replace spares, and to load what was or will be wanted."""
        try:
            while self._servers and not self.spoiled and not _is_readable(descriptor):
                if lacking := {*range(len(self._servers))} - self._spares.keys():
                    tier = max(lacking)
                    kind = SPARE_IN_DEMAND if tier in self._used else SPARE
                    self._spares[tier] = self._servers[tier].fork(kind)
                elif len(self._servers) > min(self._wanted, self._last_tier):
                    return
                else:
                    loading = self._go_on_loading()
                    line = loading.line.fileno()
                    if line in select.select([line, descriptor], [], [])[0]:
                        self._finish_loading(loading)
        except Damaged:
            self.spoiled = True

    def pause_loading(self) -> None:
        """Loading would take from the run's share of the CPU."""
        if self._loading and _is_readable(self._loading.line.fileno()) and not self._loading.paused:
            self._finish_loading(self._loading)
        elif self._loading:
            self._loading.pause()

    def start(
        self, needs: Needs, order: bytes, output: int, wait_for: Callable[[int], None]
    ) -> int | None:
        """Start a block and give its pid. `wait_for` returns once a descriptor is readable."""
        if self.spoiled or not self._servers:
            return None
        self._wanted = max(self._wanted, needs.tier)
        try:
            while (tier := len(self._servers)) in needs.certain and (
                tier <= min(needs.tier, self._last_tier)
            ):
                loading = self._go_on_loading()
                wait_for(loading.line.fileno())
                self._finish_loading(loading)
                if self.spoiled:
                    return None
            return self._start_at(min(needs.tier, tier - 1), order, output)
        except Damaged:
            self.spoiled = True
            return None

    def _start_at(self, tier: int, order: bytes, output: int) -> int:
        if tier not in self._spares:
            self._spares[tier] = self._servers[tier].fork(SPARE)
        if not self._spares[tier].is_intact():
            raise Damaged
        self._used.add(tier)
        spare = self._spares.pop(tier)
        spare.hand_over(order, output)
        return spare.pid

    def _go_on_loading(self) -> Resident:
        self._loading = self._loading or self._servers[-1].fork(len(self._servers))
        self._loading.resume()
        if self._loading.paused:
            raise Damaged
        return self._loading

    def _finish_loading(self, loading: Resident) -> None:
        answer = loading.line.recv(1)
        if answer == READY:
            self._servers.append(loading)
        elif answer == UNFIT or not self._servers:
            # This image's libraries do not load, or cannot be forked. Blocks import their own.
            self._last_tier = len(self._servers) - 1
            loading.line.close()
            with suppress(OSError):
                os.kill(loading.pid, signal.SIGKILL)
                os.waitpid(loading.pid, 0)
        else:
            self.spoiled = True
            return
        self._loading = None


def _last_tier_of(packages: list[str]) -> int:
    names = {package.partition("==")[0] for package in packages}
    if "pandas" not in names:
        return BARE
    return CHARTS if "matplotlib" in names and scratch.font_lists() else TABLES


def _is_readable(descriptor: int) -> bool:
    return bool(select.select([descriptor], [], [], 0)[0])


def _spawn(settings: Settings) -> Resident:
    """Started just as a block is, with a pipe for its output, but nothing writable in reach."""
    start_up = Path(settings.kit, "python/sitecustomize.py")
    start_up.parent.mkdir()
    start_up.write_text(settings.fork_server, "utf-8")
    near, far = wire.new_line()
    unread, output = os.pipe()
    environment = scratch.environment(settings, "python")
    environment["PATH"] = environment["PATH"].partition(":")[2]
    pid = linux.spawn(
        scratch.python_command(scratch.compiled_block(settings)),
        environment,
        {1: output, 2: output, LINE: far.fileno()},
    )
    far.close()
    os.close(unread)
    os.close(output)
    return Resident(pid, near, linux.process_state(0))
