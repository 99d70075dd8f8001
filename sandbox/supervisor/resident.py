"""A process of the supervisor's own that outlives runs: a fork server, or its spare."""

from __future__ import annotations

import _socket
import os
import select
import signal
import sys
from contextlib import suppress

from sandbox.supervisor import linux
from sandbox.supervisor.forked.wire import NUMBER_BYTES, READY, give_descriptor

_POLL_SECONDS = 0.02
_ANY_CHANGE = os.WNOHANG | os.WUNTRACED | os.WCONTINUED


class Damaged(Exception):
    """A resident died, or something meddled with it."""


class Resident:
    def __init__(self, pid: int, line: _socket.socket, pristine: tuple[object, ...]) -> None:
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
        near, far = _socket.socketpair()
        try:
            give_descriptor(self.line, request, far.fileno())
            answer = self._read(NUMBER_BYTES + len(READY))
        except (OSError, Damaged):
            self._damaged = True
            near.close()
            raise Damaged from None
        finally:
            far.close()
        return Resident(int.from_bytes(answer[:NUMBER_BYTES], sys.byteorder), near, self._pristine)

    def hand_over(self, order: bytes, output: int) -> None:
        """Make a spare the block's own process."""
        try:
            give_descriptor(self.line, 0, output)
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
