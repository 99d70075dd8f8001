"""The state of one Python program while it is read: its variables, and who watches them."""

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, cast

from approvals.policy.common.inspection import Inspection
from approvals.policy.common.report import Origin, Report
from approvals.policy.findings import Category
from approvals.policy.python.model.kinds import (
    Class,
    Instance,
    Items,
    Method,
    Named,
    Partial,
    Table,
)
from approvals.policy.python.model.sets import join
from approvals.policy.python.model.values import NOTHING, Call, Consumer, Values, one

State = TypeVar("State")

BUILTINS = {
    name: one(Named(f"builtins.{name}"))
    for name in {*dir(builtins), "exit", "quit", "help", "__builtins__"}
    - {"_", "__name__", "__doc__", "__package__"}
}
CURRENT_FOLDER = object()


class Interpreter(NamedTuple):
    """The engine's ways in. Its parts recurse through these, so that none imports one above it."""

    execute: Callable[["Scope", Iterable[ast.stmt]], None]
    evaluate: Callable[["Scope", ast.expr], Values]
    invoke: Callable[["Scope", Values, Call], Values]
    escape: Callable[["Scope", Values], None]
    escape_arguments: Callable[["Scope", Call], Values]


class Program:
    """One Python process: a block or a script, with the workspace modules that it imports."""

    def __init__(
        self,
        interpreter: Interpreter,
        inspection: Inspection,
        folders: set[str],
        arguments: list[Values],
    ) -> None:
        self.interpreter = interpreter
        self.inspection = inspection
        self.report = inspection.report
        self.files = inspection.files
        self.search_path = sorted(folders)
        self.arguments = arguments
        self.has_doubts = False
        self.seen: set[str] = set()  # what libraries' rules have noticed, in their own words
        self._states: dict[type, object] = {}
        self.modules: dict[str, Module] = {}
        self.importing: list[Module] = []
        self.watches = Watches(self.report)
        self.starred: list[str] = []  # libraries imported with `from ... import *`
        self.functions: list[Function] = []
        self.callbacks: list[Function] = []  # functions that a library may call again later
        self.loose_methods: dict[str, Values] = {}  # of instances that were lost sight of
        self.special_depth = 0  # special methods being read, each for an object of the last's
        self.stack: list[Function] = []
        self.quiet_calls: dict[object, Values] = {}
        # Counts the arguments judged. Code that judged none need not be read a second time.
        self.checks = 0

    def state(self, kind: type[State]) -> State:
        """The one object of this class that a library's rules keep for the program."""
        return cast(State, self._states.setdefault(kind, kind()))


@dataclass(eq=False, slots=True)
class Scope:
    program: Program
    parent: "Scope | None" = None
    file: str = ""
    function: "Function | None" = None
    made: int = 0  # by the clock of the program's watches
    is_class: bool = False
    is_comprehension: bool = False
    names: dict[str, Values] = field(default_factory=dict)
    shared: dict[str, "Scope"] = field(default_factory=dict)  # `global` and `nonlocal` names
    missed: set[str] = field(default_factory=set)  # looked up before they had a value
    returned: Values = NOTHING
    yielded: Values = NOTHING
    # For each open branch, the values that its assignments replaced.
    branches: list[dict[str, Values]] = field(default_factory=list)

    def flag(self, category: Category, message: str) -> None:
        self.program.report.flag(category, message)

    def invoke(self, callees: Values, call: Call) -> Values:
        return self.program.interpreter.invoke(self, callees, call)

    def escape(self, values: Values) -> None:
        """Give up following these values. Whatever is callable may then get any argument."""
        self.program.interpreter.escape(self, values)

    def escape_arguments(self, call: Call) -> Values:
        """For a call that is not followed. Gives its result."""
        return self.program.interpreter.escape_arguments(self, call)

    def child(self, function: "Function | None" = None) -> "Scope":
        made = self.program.watches.clock
        return Scope(self.program, self, self.file, function or self.function, made)

    def outermost(self) -> "Scope":
        return self.parent.outermost() if self.parent else self

    def lookup(self, name: str) -> Values | None:
        scope: Scope | None = self.shared.get(name, self)
        watches = self.program.watches
        while scope is not None:
            values = scope.names.get(name)
            if watches.being_read:
                watches.note_lookup((scope, name), scope.made, values)
            if values is not None:
                return values
            scope.missed.add(name)
            scope = scope.parent
        return None

    def bind(self, name: str, values: Values) -> None:
        if owner := self.shared.get(name):
            owner.bind(name, join([owner.lookup(name) or BUILTINS.get(name, NOTHING), values]))
            return
        if self.branches:
            replaced = self.branches[-1]
            replaced[name] = join([replaced.get(name, NOTHING), self._current(name)])
        self.replace(name, values)

    def replace(self, name: str, values: Values) -> None:
        before, self.names[name] = self.names.get(name), values
        if values != before:
            self.program.watches.note_change((self, name))

    def unbind(self, name: str) -> None:
        owner = self.shared.get(name, self)
        hidden = (owner.parent and owner.parent.lookup(name)) or BUILTINS.get(name)
        if hidden:
            self.bind(name, hidden)

    def open_branch(self) -> None:
        """Start on code that may not run, or may stop at any line."""
        self.branches.append({})

    def close_branch(self) -> dict[str, Values]:
        """Let each name keep every value it had in the branch. Gives the values it gained."""
        gained = {}
        for name, replaced in self.branches.pop().items():
            latest = self.names[name]
            self.names[name] = join([replaced, latest])
            if self.branches:
                outer = self.branches[-1]
                outer[name] = join([outer.get(name, NOTHING), replaced])
            if replaced or name in self.missed:
                gained[name] = latest - replaced
        return gained

    def _current(self, name: str) -> Values:
        if name in self.names:
            return self.names[name]
        # Outside a function, a name that a branch did not assign is still the builtin.
        falls_back = self.function is None or self.is_class
        return BUILTINS.get(name, NOTHING) if falls_back else NOTHING


@dataclass(eq=False, slots=True)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    origin: Origin
    defaults: dict[str, Values]
    binding: str = "method"  # or staticmethod, classmethod, property
    owner: Class | None = None
    was_read: bool = False
    is_suspended: bool | None = None  # worked out at its first call


@dataclass(eq=False, slots=True)
class Module:
    """A module or package in the workspace."""

    path: str  # without `.py`
    scope: Scope
    imports: list["Module"] = field(default_factory=list)  # those that importing it imports


@dataclass(eq=False, slots=True)
class Lazy:
    """A generator or a callback, which is read again after a change to anything that it read."""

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
