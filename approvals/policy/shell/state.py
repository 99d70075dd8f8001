"""The variables and functions of one shell script while it is read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tree_sitter import Node

from approvals.policy.command_lines.options import Word, merge
from approvals.policy.common import variables
from approvals.policy.common.inspection import Inspection
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, UNUSED, quote
from sandbox.bootstrap import WORKSPACE

FROM_DATA: Word = frozenset({DATA})
_NOT_GIVEN: Word = frozenset({UNUSED})

_OWN_VARIABLES = expand("? # $ ! 0 RANDOM SECONDS LINENO PIPESTATUS BASH_REMATCH")
# Variables that change what the shell or its programs do, whether or not they are exported.
_POWERFUL = re.compile(
    r"(CD)?PATH|HOME|ENV|(OLD)?PWD|PS\d|SHELL\w*|PROMPT_COMMAND|GLOBIGNORE|(LD|BASH|PIP)_\w+"
    r"|BASHOPTS|PYTHON\w+|(?i:\w+_proxy)|TMPDIR|MPLBACKEND"
)
_CHOOSES_CODE = re.compile(r"PATH|HOME|(BASH_)?ENV|LD_\w+|PYTHON\w+|MPLBACKEND")


class Verbatim(frozenset[str]):
    """A word that is one quoted string with nothing to expand, so its text is exact."""


class Shell:
    def __init__(self, inspection: Inspection, arguments: list[Word]) -> None:
        self.inspection = inspection
        self.report = inspection.report
        self.files = inspection.files
        self.arguments = arguments
        self.variables: dict[str, Word] = {}
        self.functions: dict[str, Node] = {}
        self.called: set[str] = set()
        self.piped: Word = FROM_DATA  # the lines that the current command may be reading
        # Python that a command reads from a here-document, and its line, by the command's node.
        self.inline_python: dict[int, tuple[str, int]] = {}
        self._exported: set[str] = set()
        self._branches: list[dict[str, Word]] = []

    def get(self, name: str) -> Word:
        if name in self.variables:
            return self.variables[name]
        if name in _OWN_VARIABLES:
            return frozenset({"0"})
        if name == "PWD":
            return self.current_folder()
        if name in ("@", "*"):
            return merge(self.arguments) or _NOT_GIVEN
        if name.isdecimal():
            return merge(self.arguments[int(name[:6]) - 1 :][:1]) or _NOT_GIVEN
        self.report.flag(Category.ENVIRONMENT, f"Reads {quote('$' + name)} from the environment.")
        return _NOT_GIVEN

    def assign(self, name: str, word: Word) -> None:
        if name in self._exported or _POWERFUL.fullmatch(name):
            self.export(name, word)
        for branch in self._branches:
            branch[name] = branch.get(name, frozenset()) | self.variables.get(name, frozenset())
        self.variables[name] = word

    def export(self, name: str, word: Word) -> None:
        self._exported.add(name)
        if not all(variables.is_harmless(name, value) for value in word):
            message = f"Sets {quote(name)} for the programs it runs."
            runs_unread = bool(_CHOOSES_CODE.fullmatch(name))
            self.report.flag(Category.ENVIRONMENT, message, runs_unread=runs_unread)

    def current_folder(self) -> Word:
        return frozenset(WORKSPACE if f == "." else f"{WORKSPACE}/{f}" for f in self.files.folders)

    @contextmanager
    def branch(self) -> Iterator[set[str]]:
        """Code that may not run: afterwards a variable may hold any value that it had.

        Yields a set that ends up with the variables that gained a value.
        """
        folders = self.files.folders
        gained: set[str] = set()
        self._branches.append({})
        yield gained
        self._close_branch(gained)
        if self.files.folders != folders:
            self.files.may_be_in(folders)

    def subshell(self) -> "_Subshell":
        return _Subshell(self)

    def _close_branch(self, gained: set[str]) -> None:
        for name, replaced in self._branches.pop().items():
            if not self.variables[name] <= replaced:
                gained.add(name)
            self.variables[name] = merge([self.variables[name], replaced])


class _Subshell:
    """A class, because each part of each pipeline enters one and a generator costs more."""

    def __init__(self, shell: Shell) -> None:
        self._shell, self._folders = shell, shell.files.folders

    def __enter__(self) -> None:
        self._shell._branches.append({})

    def __exit__(self, *error: object) -> None:
        shell = self._shell
        if shell._branches[-1]:
            shell._close_branch(set())
        else:
            shell._branches.pop()
        shell.files.folders = self._folders
