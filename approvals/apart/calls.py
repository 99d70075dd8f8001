"""One call: it waits for its turn, goes to a worker, and answers what the worker asks."""

import copyreg
import io
import logging
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from approvals.apart import lanes, processes, threads
from approvals.apart.errors import Busy, Failed
from approvals.apart.worker import Limits, Says, stand_in_for

T = TypeVar("T")

LIMITS = Limits()
# For a worker that uses no CPU, as when somebody has stopped it.
SILENT_SECONDS = 600
# A worker that has grown by more is ended, which gives the memory back.
KEPT_MIB = 64


@dataclass(frozen=True)
class Callback:
    """An argument that the worker can call. It runs in the console, on the caller's thread.

    An exception in it ends the whole call, and is raised to the caller.
    """

    function: Callable[..., Any]
    # How much more code an answer gives the worker to read.
    size_of: Callable[[Any], int] = lambda _: 0

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def call(team_id: int, function: Callable[..., T], *arguments: object, size: int = 0) -> T:
    """`size` is about how many characters of code the function will read.

    The function's module must not import Django. Its arguments and result are pickled.
    """
    this = _Call(team_id)
    try:
        this.grow(size)
        return cast(T, this.carry_out(function, arguments))
    finally:
        this.end()


def prepare(function: Callable[..., object]) -> None:
    """Starts a worker in the background, so that the first call need not wait for imports."""

    def start() -> None:
        with suppress(Busy):
            processes.keep(processes.start(function.__module__))

    threading.Thread(target=start, name="prepare", daemon=True).start()


class _Call:
    def __init__(self, team_id: int) -> None:
        self._team_id = team_id
        self._size = 0
        self._lane: lanes.Lane | None = None
        self._worker: processes.Worker | None = None
        self._callbacks: list[Callback] = []

    def grow(self, size: int) -> None:
        self._size += size
        if (lane := lanes.lane_for(self._size)) is self._lane:
            return
        self._leave_lane()
        lane.enter(self._team_id)
        self._lane = lane

    def carry_out(self, function: Callable[..., object], arguments: tuple[object, ...]) -> object:
        message = self._pickled((LIMITS, function, arguments))
        take = processes.take if self._lane is lanes.SHORT else processes.start
        self._worker = worker = take(function.__module__)
        while True:
            says, value = self._exchange(worker, message)
            if says in (Says.RESULT, Says.ERROR):
                break
            message = self._pickled(self._answer(says, value))
        outcome, grown_mib = value
        if not worker.gives_way and grown_mib <= KEPT_MIB:
            self._worker = None
            processes.keep(worker)
        if says is Says.ERROR:
            raise outcome
        return outcome

    def end(self) -> None:
        if self._worker:
            self._worker.pipe.close()
        self._leave_lane()

    def _leave_lane(self) -> None:
        if lane := self._lane:
            self._lane = None
            lane.leave(self._team_id)

    def _exchange(self, worker: processes.Worker, message: bytes) -> Any:
        if self._lane is not lanes.SHORT:
            worker.give_way()
        try:
            worker.pipe.send_bytes(message)
            if not worker.pipe.poll(threads.PATIENCE):
                threads.step_aside()
                if not worker.pipe.poll(2 * threads.PATIENCE):
                    worker.give_way()
                if not worker.pipe.poll(SILENT_SECONDS):
                    raise TimeoutError
            reply = worker.pipe.recv_bytes()
        except (EOFError, OSError):
            raise Failed(
                f"Reading the code took more than {LIMITS.cpu_seconds:g} s or "
                f"{LIMITS.memory_mib:,} MiB, or its worker crashed. Send it in smaller parts."
            ) from None
        return pickle.loads(reply)

    def _answer(self, says: Says, value: Any) -> object:
        if says is Says.LOG:
            name, level, message = value
            logging.getLogger(name).log(level, "%s", message)
            return None
        number, arguments = value
        answer = self._callbacks[number](*arguments)
        self.grow(self._callbacks[number].size_of(answer))
        return answer

    def _pickled(self, value: object) -> bytes:
        def by_number(callback: Callback) -> Any:
            self._callbacks.append(callback)
            return stand_in_for, (len(self._callbacks) - 1,)

        pickler = pickle.Pickler(stream := io.BytesIO())
        pickler.dispatch_table = copyreg.dispatch_table | {Callback: by_number}
        pickler.dump(value)
        return stream.getvalue()
