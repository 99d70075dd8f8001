"""The tables that the files in `libraries/` fill, and that the engine reads.

Names are listed between spaces, and `a.{b,c}` is short for `a.b a.c`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Generic, TypeVar

from approvals.policy.common.files import Access
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import quote
from approvals.policy.python.model.kinds import STREAM
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import Call, Values

Row = TypeVar("Row")
# It gives the call's result. With None, the result is unknown and the arguments escape.
CallRule = Callable[[Scope, Call], Values | None]
# The arguments escape afterwards. If it gives back a call, only those of that one do.
FamilyRule = Callable[[Scope, Call], Call | None]


@dataclass(frozen=True)
class FileCall:
    """Which argument is the path, and what happens to it."""

    access: Access  # unless a mode says otherwise
    position: int | None = 0
    mode_position: int | None = None
    opens: str | None = None  # the kind of handle that it gives
    suffix: str = ""  # added to a path that lacks it
    has_format: bool = False  # then any suffix will do, and so will `format=`
    pickles: bool = False  # it saves objects, which the code may load again
    appends: Access = Access.APPEND  # what mode `a` amounts to


class Names(set[str]):
    def add(self, names: str) -> None:
        self.update(expand(names))


class Risk:
    """Why some names are not ordinary."""

    def __init__(self, category: Category, reason: str) -> None:
        self.category, self.reason = category, reason
        self.names = Names()
        self.attributes = Names()  # those that give themselves away, even on an untraced object
        RISKS.append(self)

    def sentence(self, verb: str, name: str) -> str:
        return f"{verb} {quote(name.removeprefix('builtins.'))}, which {self.reason}."


class Rules(dict[str, Row]):
    def add(self, names: str, row: Row) -> Row:
        self.update(dict.fromkeys(expand(names), row))
        return row

    def update(self, rows: Mapping[str, Row] = {}, **more: Row) -> None:  # type: ignore[override]
        for name, row in {**rows, **more}.items():
            if self.setdefault(name, row) is not row:
                raise ValueError(f"`{name}` has two rules. Keep one of them.")

    def on(self, names: str) -> Callable[[Row], Row]:
        """`add`, as a decorator."""
        return partial(self.add, names)


class FileRules(Rules[FileCall]):
    def reads(self, names: str, **details: Any) -> None:
        self.add(names, FileCall(Access.READ, **details))

    def writes(self, names: str, **details: Any) -> None:
        self.add(names, FileCall(Access.WRITE, **details))

    def opens(self, names: str, kind: str = STREAM) -> None:
        """As `open` does, with the mode after the path."""
        self.reads(names, mode_position=1, opens=kind)


class Families(Generic[Row]):
    """Rules for all the names that a regular expression matches."""

    def __init__(self) -> None:
        self._rows: list[tuple[re.Pattern[str], Row]] = []
        self.matching = lru_cache(maxsize=4096)(self._matching)

    def add(self, pattern: str, row: Row) -> Row:
        self._rows.append((re.compile(pattern, re.DOTALL), row))
        return row

    def on(self, pattern: str) -> Callable[[Row], Row]:
        return partial(self.add, pattern)

    def _matching(self, name: str) -> list[Row]:
        return [row for pattern, row in self._rows if pattern.fullmatch(name)]


# The allowlist. The longest listed prefix of a dotted name decides. A final `*` matches any ending.
LIBRARIES = Names()  # installed and ordinary throughout, unless CLOSED or a risk says otherwise
ORDINARY = Names()
UNVETTED = Names()  # ordinary, but not a name below one that sounds like loading or fetching
JUDGED_BY_ARGUMENTS = Names()  # risky, but their CHECKED_CALLS rule says when, so a mention is not
CLOSED = Names()  # parts of those that reach beyond analysis, and so are unrecognised
INSTALLED = Names()  # others in the image. They win over a file of the same name that a run left
MAY_CALL_PIP = Names()  # risky, but not in code that starts no other program with them
FIND_THEIR_OWN_CODE = Names()  # risky modules that run files which the code does not name

RISKS: list[Risk] = []
NOT_LISTED = Risk(Category.UNRECOGNISED, "is not on the allowlist")
NETWORK = Risk(Category.NETWORK, "reaches the network")
PROCESS = Risk(Category.PROCESS, "starts or controls other programs")
ENVIRONMENT = Risk(Category.ENVIRONMENT, "reaches the environment, where secrets are kept")
MACHINE = Risk(Category.ENVIRONMENT, "reveals details of the machine or its user")
DELETION = Risk(Category.DESTRUCTIVE, "deletes files")
PERMISSIONS = Risk(Category.DESTRUCTIVE, "changes a file's permissions or dates")
OUTSIDE = Risk(Category.OUTSIDE_WORKSPACE, "can lead outside the workspace")
UNSEEN_CODE = Risk(Category.DYNAMIC_CODE, "runs code that is not shown here")
INTERNALS = Risk(Category.DYNAMIC_CODE, "reaches into the interpreter")
DESERIALISATION = Risk(Category.DESERIALISATION, "can run code hidden in the data it loads")
INSTALL = Risk(Category.INSTALL, "installs packages")

# Using a name without calling it.
IMPLIED = Rules[str]()  # a module that is used without its import still shows what the code intends
# Libraries hold on to what they import, so `logging.os` is `os`. A row is the real name.
REEXPORTED = Rules[str]()
OWN_MEMBERS = Rules[Callable[[str], bool]]()  # whether a parent has its own member of that name
CONSTANTS = Rules[object]()
MENTIONS = Families[Callable[[Scope], Values | None]]()  # may give the name's value
ATTRIBUTES = Rules[Callable[[Scope, str], None]]()  # of an object that could not be traced
SETTINGS = Names()  # the starts of the names that code may assign to
ITEM_STORES: list[Callable[[Scope, Values, Values], None]] = []  # `library.table[keys] = values`

# Calls. A checked one judges its arguments, so it is also run when its function is passed on.
CALLS = Rules[CallRule]()
CHECKED_CALLS = Rules[CallRule]()
FILE_CALLS = FileRules()
FILE_FAMILIES = Families[FileCall | None]()  # None exempts them from FILE_METHODS
FAMILIES = Families[FamilyRule]()  # for names outside the standard library that have no rule above
CHECKED_FAMILIES = Families[FamilyRule]()
DECODERS = Names()  # last names of functions whose result the code's reader cannot see either
BINDINGS = Rules[str]()  # decorators that say how a method is bound

# Methods.
OBJECTS = Rules[Callable[[Scope, Any, str, Call], Values]]()  # by the receiver's kind, or "path"
METHODS = Rules[CallRule]()  # of an object that could not be traced
FILE_METHODS = FileRules()  # those, and functions outside the standard library by last name
PATH_METHODS = Names()  # only a path has these, so they count on an untraced object too
COLUMNS = Names()  # methods that are data if they are never called: `prices.open`, `url.query`
# Classes whose methods may be called with the receiver first. A row makes a receiver of a value.
CLASSES = Families[Callable[[Values], Values]]()

# Iterators, which do their work only when consumed.
PASSING_ON = Names()  # hand on the elements that they are given, without looking inside them
CALLING = Names()  # call a function for each element
ITERATOR_MODULES = Names()  # whatever else these hold may do anything with an element, at any time
CONSUMING = Names()  # keep no hold on an iterator once they return
