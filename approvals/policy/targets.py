"""What each flagged line acts on: the host, the variable or the command.

A standing approval covers only the same targets, so whatever is not plain to read has none.
"""

import ast
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from approvals.policy.common.report import MAX_FINDINGS, TooComplex
from approvals.policy.findings import Category, Finding
from approvals.policy.python.engine.parsing import parse_expression
from sandbox.blocks import Block, Language
from sandbox.magics import translate

CODE_LENGTH = 100_000
TARGET_LENGTH = 500
TARGETS = 20
STEPS = 20_000
# For a use that picks nothing out, such as `dict(os.environ)`.
ANY = "*"

_QUOTED = re.compile(r"`([^`]+)`")
_HOST = re.compile(r"[a-z][a-z0-9+.-]*://([\w.:-]+)(?:[/?#].*)?", re.IGNORECASE)
_EXPANDS_OR_GOES_ON = re.compile(r"[$`{]|<<|[\\|&(]\s*$")
_AIMING_KEYWORDS = {"url", "host", "hostname", "address", "key", "name", "path"}
_BINDERS = ("id", "attr", "name", "arg", "rest", "asname")

Value = str | list[str]


class Unknown(Exception):
    """Only a run could tell."""


def with_targets(blocks: Sequence[Block], findings: Sequence[Finding]) -> tuple[Finding, ...]:
    is_read = len(findings) < MAX_FINDINGS and not any(each.runs_unread for each in findings)
    if not is_read or sum(len(block.code) for block in blocks) > CODE_LENGTH:
        return tuple(findings)
    source = cache(lambda index: Source(blocks[index]))
    return tuple(replace(each, targets=_targets(source(each.block), each)) for each in findings)


def _targets(source: "Source", finding: Finding) -> tuple[str, ...] | None:
    if finding.paths or finding.message.startswith(("Imports ", "Reads `$")):
        return ()
    with suppress(Unknown, TooComplex, RecursionError):
        found = sorted(set(source.targets_of(finding)))
        if len(found) <= TARGETS and all(len(each) <= TARGET_LENGTH for each in found):
            return tuple(each if each.isprintable() else ascii(each) for each in found)
    return None


class Source:
    def __init__(self, block: Block) -> None:
        self._block = block
        self._lines = block.code.split("\n")

    def targets_of(self, finding: Finding) -> Iterator[str]:
        if self._block.language is Language.SHELL or finding.line in self._escaped_lines:
            yield self._command_at(finding.line)
            return
        quoted = _QUOTED.search(finding.message)
        if quoted is None or finding.category is Category.HIDDEN_TEXT:
            raise Unknown
        uses = self._program.uses(quoted[1].rpartition(".")[2], finding.line)
        if not uses and not self._program.spells(quoted[1]):
            raise Unknown
        for use in uses:
            for target in self._program.aims(use, finding.category):
                url = _HOST.fullmatch(target) if finding.category is Category.NETWORK else None
                yield url[1].lower() if url else target

    def _command_at(self, number: int) -> str:
        """The line itself, if it is a whole command with nothing to expand."""
        if number > len(self._lines):
            raise Unknown
        before, line = ["", *self._lines][number - 1 : number + 1]
        if _EXPANDS_OR_GOES_ON.search(line) or before.rstrip().endswith(("\\", "|")):
            raise Unknown
        try:
            shlex.split(line, comments=True)
        except ValueError:
            raise Unknown from None
        return line.strip()

    @cached_property
    def _escaped_lines(self) -> set[int]:
        return {line for each in translate(self._block.code).escapes for line in each.lines}

    @cached_property
    def _program(self) -> "Program":
        return Program(parse_expression(translate(self._block.code).python) or ast.Module([], []))


class Program:
    def __init__(self, tree: ast.Module) -> None:
        self._parents: dict[ast.AST, ast.AST] = {}
        self._bindings: Counter[str] = Counter()
        self._loads: defaultdict[str, list[ast.Name | ast.Attribute]] = defaultdict(list)
        self._aliases: defaultdict[str, list[str]] = defaultdict(list)
        self._texts: list[str] = []
        self._steps_left = STEPS
        for node in ast.walk(tree):
            self._note(node)
        self._constants = {
            each.targets[0].id: each
            for each in tree.body
            if isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name)
        }

    def _note(self, node: ast.AST) -> None:
        self._parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            self._loads[node.id if isinstance(node, ast.Name) else node.attr].append(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self._texts.append(node.value)
        elif not isinstance(node, ast.keyword):
            self._bindings.update(filter(None, (getattr(node, each, None) for each in _BINDERS)))
        if isinstance(node, ast.alias) and node.asname:
            self._aliases[node.name.rpartition(".")[2]].append(node.asname)

    def uses(self, name: str, line: int) -> list[ast.expr]:
        loads = (node for each in (name, *self._aliases[name]) for node in self._loads[each])
        return [node for node in loads if line in (node.lineno, node.end_lineno)]

    def spells(self, text: str) -> bool:
        """A finding that quotes the code's own text has named its target."""
        return ANY not in text and any(text in each for each in self._texts)

    def aims(self, use: ast.AST, category: Category) -> Iterator[str]:
        """Follows what is done with a flagged thing, up to its first arguments."""
        self._spend()
        match parent := self._parents[use]:
            case ast.Attribute() | ast.Await():
                yield from self.aims(parent, category)
            case ast.Subscript(value=value, slice=key) if value is use:
                yield self._text(key)
            case ast.Call(func=function) if function is use:
                if arguments := _aiming_arguments(parent, category):
                    yield from map(self._text, arguments)
                else:
                    yield from self.aims(parent, category)
            case (
                ast.Assign(targets=[ast.Name(id=name)])
                | ast.withitem(optional_vars=ast.Name(id=name))
            ) if self._bindings[name] == 1:
                for later in self._loads[name]:
                    yield from self.aims(later, category)
            case ast.Expr():
                return
            case _ if category is Category.ENVIRONMENT:
                yield from [ANY] * (not isinstance(use, ast.Call))
            case ast.Call(func=ast.Name(id="print")) | ast.FormattedValue():
                return
            case _:
                raise Unknown

    def _spend(self) -> None:
        """Variables that are made of each other could otherwise double the work at each step."""
        self._steps_left -= 1
        if self._steps_left < 0:
            raise Unknown

    def _text(self, node: ast.expr) -> str:
        value = self._value(node)
        return value if isinstance(value, str) else shlex.join(value)

    def _value(self, node: ast.expr) -> Value:
        self._spend()
        value = self._parts_joined(node)
        if value is None or len(value) > TARGET_LENGTH:
            raise Unknown
        return value

    def _parts_joined(self, node: ast.expr) -> Value | None:
        match node:
            case ast.Constant(value=constant):
                return str(constant)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return list(map(self._text, items))
            case ast.JoinedStr(values=parts):
                return "".join(map(self._text, parts))
            case ast.FormattedValue(value=inner, conversion=-1, format_spec=None):
                return self._text(inner)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                first, second = self._value(left), self._value(right)
                return first + second if type(first) is type(second) else None  # type: ignore[operator]
            case ast.Attribute(attr=name) if name.isupper() or name == "executable":
                return None if self._bindings[name] else ast.unparse(node)
            case ast.Name():
                return self._variable(node)
        return None

    def _variable(self, use: ast.Name) -> Value | None:
        """One that is set once, at the top, before its use."""
        assignment = self._constants.get(use.id)
        if not assignment or self._bindings[use.id] > 1 or self._bindings["*"]:
            return None
        if assignment.lineno >= use.lineno or len(assignment.targets) > 1:
            return None
        value = self._value(assignment.value)
        # Any other use of a list might change it.
        return value if isinstance(value, str) or len(self._loads[use.id]) == 1 else None


def _aiming_arguments(call: ast.Call, category: Category) -> list[ast.expr]:
    """Any argument can change what a program does. Elsewhere, most keywords are only options."""
    takes_all = category not in (Category.NETWORK, Category.ENVIRONMENT) or not call.args
    keywords = (k for k in call.keywords if takes_all or k.arg in (None, *_AIMING_KEYWORDS))
    return [*call.args, *(each.value for each in keywords if not _is_a_switch(each))]


def _is_a_switch(keyword: ast.keyword) -> bool:
    value = keyword.value
    is_number = isinstance(value, ast.Constant) and not isinstance(value.value, str | bytes)
    return is_number and keyword.arg != "shell"
