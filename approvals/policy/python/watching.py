"""Notes what each lazy value reads, so that a change to any of it has the value read again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from approvals.policy.python.values import (
    Class,
    Consumer,
    Function,
    Instance,
    Items,
    Method,
    Partial,
    Table,
    Values,
)
from approvals.policy.report import Report

CURRENT_FOLDER = object()


@dataclass(eq=False, slots=True)
class Lazy:
    read_again: Callable[[], None]
    consumer: Consumer | None
    # Scopes made from this moment on are its own, and each reading makes them anew.
    began: int = 0


class Watches:
    """A thing is a scope with a name, a container, an object of the code's own, or the folder."""

    def __init__(self, report: Report) -> None:
        self.clock = 0
        self.being_read: list[Lazy] = []
        self._report = report
        # Ordered, so that findings are the same on every reading.
        self._watchers: dict[object, dict[Lazy, None]] = {}

    @contextmanager
    def reading(self, lazy: Lazy) -> Iterator[None]:
        lazy.began = self.clock = self.clock + 1
        self.watch(lazy, CURRENT_FOLDER)
        self.being_read.append(lazy)
        try:
            yield
        finally:
            self.being_read.pop()

    def note_lookup(self, thing: object, scope_made: int, values: Values | None) -> None:
        for lazy in self.being_read:
            if scope_made < lazy.began:
                self.watch(lazy, thing)
                self.watch_within(lazy, values or ())

    def watch(self, lazy: Lazy, thing: object) -> None:
        self._watchers.setdefault(thing, {})[lazy] = None

    def watch_within(self, lazy: Lazy, values: Iterable[object]) -> None:
        waiting, seen = list(values), set[object]()
        while waiting:
            value = waiting.pop()
            if isinstance(value, _HOLDERS) and value not in seen:
                seen.add(value)
                self.watch(lazy, value)
                parts = _parts_of(value)
                self._report.spend(1 + len(parts) // 8)
                waiting.extend(part for held in parts for part in held)

    def note_change(self, thing: object) -> None:
        if not (watchers := self._watchers.get(thing)):
            return
        for lazy in list(watchers):
            if lazy.consumer and lazy.consumer.is_done:
                watchers.pop(lazy, None)
            elif lazy not in self.being_read:
                lazy.read_again()


_HOLDERS = (Items, Table, Instance, Class, Function, Partial, Method)


def _parts_of(holder: object) -> list[Values]:
    match holder:
        case Items():
            return [holder.elements, *(holder.order or ())]
        case Table():
            return [holder.unplaced, *holder.entries.values()]
        case Instance():
            return [frozenset({holder.of}), holder.elements, *holder.members.values()]
        case Class():
            return [holder.bases, *holder.members.values()]
        case Function():
            return list(holder.defaults.values())
        case Partial():
            return [holder.function, *holder.call.everything()]
        case Method():
            return [frozenset({holder.receiver})]
    return []
