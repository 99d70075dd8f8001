"""Variables, and the state of one Python program while it is read."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass, field

from approvals.policy.inspection import Inspection
from approvals.policy.python.values import (
    NOTHING,
    Call,
    Class,
    Function,
    Instance,
    Module,
    Named,
    Values,
    join,
    one,
)
from approvals.policy.python.watching import Watches

BUILTINS = {
    name: one(Named(f"builtins.{name}"))
    for name in {*dir(builtins), "exit", "quit", "help", "__builtins__"}
    - {"_", "__name__", "__doc__", "__package__"}
}


class Program:
    """One Python process: a block or a script, with the workspace modules that it imports."""

    def __init__(self, inspection: Inspection, folders: set[str], arguments: list[Values]) -> None:
        self.inspection = inspection
        self.report = inspection.report
        self.files = inspection.files
        self.search_path = sorted(folders)
        self.arguments = arguments
        self.options = Instance(Class(NOTHING, {}))  # what argparse would return
        self.positionals = 0
        self.has_doubts = False
        self.has_images = False
        self.has_styled_tables = False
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


@dataclass(eq=False, slots=True)
class Scope:
    program: Program
    parent: "Scope | None" = None
    file: str = ""
    function: Function | None = None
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

    def child(self, function: Function | None = None) -> "Scope":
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


# Works out the result and the effect of a call to one known function.
Handler = Callable[[Scope, Call], Values]
