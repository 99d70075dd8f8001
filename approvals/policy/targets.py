"""What each flagged line acts on: the host, the variable or the command.

A standing approval covers only the same targets, so whatever is not plain to read has none.
"""

import ast
import posixpath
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
from approvals.policy.sensitive.scan import Scan
from sandbox.blocks import Block, Language
from sandbox.magics import translate

CODE_LENGTH = 100_000
TARGET_LENGTH = 500
TARGETS = 20
STEPS = 20_000
SENSITIVE_VALUES = 100
# For a use that picks nothing out, such as `dict(os.environ)`.
ANY = "*"

_QUOTED = re.compile(r"`([^`]+)`")
_HOST = re.compile(r"[a-z][a-z0-9+.-]*://([\w.:-]+)(?:[/?#].*)?", re.IGNORECASE)
_EXPANDS_OR_GOES_ON = re.compile(r"[$`{]|<<|[\\|&(]\s*$")
_AIMING_KEYWORDS = re.compile(r"(\w+_)?(url|host|hostname|address|key|name|path)|prox(y|ies)")
# These have named their target. For a constant or an exception, there is none.
_COMPLETE = re.compile(
    r"(In (`[^`]+`|cell \d+), line \d+: )?([Ii]mports `[\w.]+`, which|[Rr]eads `\$"
    r"|[Uu]ses `(subprocess|socket|requests)\.([\w.]+\.)?([A-Z_\d]+|\w*(Error|Exception|Expired))`)"
)
_CHANGES_THE_ENVIRONMENT = {"clear", "pop", "popitem", "setdefault", "update", "__setitem__"}
_CONNECTIONS = re.compile(r"[A-Z]\w*|socket|create_connection|connect|client|resource")
_MODULES_WITH_CONSTANTS = {"os", "signal", "socket", "subprocess", "sys"}
# Programs that run the text in a file, and those that read it from their input if given none.
_INTERPRETER = r"(?:(?:ba|da|z|k)?sh|python[\d.]*|sys\.executable|perl|ruby|node|php|lua|Rscript)"
_RUNS_A_SCRIPT = re.compile(
    rf"(?<![\w.-])(?:{_INTERPRETER}|make|pytest|jupyter|papermill|pip3?|np[mx]|java|gcc|awk|source)"
    r"(?![\w.-])|(?:^|[!;&|(])\s*[\w.-]*/"
)
_IS_FED_ITS_COMMANDS = re.compile(
    rf"(?<![\w.-])(?:xargs\b|{_INTERPRETER}(?: -[a-z]*)*+\s*(?:$|[<;&|)]))"
)
_HAS_A_SHELL = re.compile(r"(?<![\w.-])(?:ba|da|z|k)?sh ")
_EXPANDS = re.compile(r"[$`]")
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*(?:\./|\w\.(?!executable)(?=[a-zA-Z]))[\w./-]+")
_BINDERS = ("id", "attr", "name", "arg", "rest", "asname")

Value = str | list[str]


class Unknown(Exception):
    """Only a run could tell."""


def with_targets(blocks: Sequence[Block], findings: Sequence[Finding]) -> tuple[Finding, ...]:
    is_read = len(findings) < MAX_FINDINGS and not any(each.runs_unread for each in findings)
    if not is_read or sum(len(block.code) for block in blocks) > CODE_LENGTH:
        return tuple(findings)
    source = cache(lambda index: Source(blocks[index]))
    return tuple(_with_targets(source(each.block), each) for each in findings)


def _with_targets(source: "Source", finding: Finding) -> Finding:
    # Any other such finding says that analysis could not read something.
    if finding.category is Category.UNRECOGNISED and "allowlist" not in finding.message:
        return finding
    if finding.paths or _COMPLETE.match(finding.message):
        return replace(finding, targets=())
    with suppress(Unknown, TooComplex, RecursionError):
        found = sorted(set(source.targets_of(finding)))
        if len(found) <= TARGETS and all(len(each) <= TARGET_LENGTH for each in found):
            kept = list(map(source.without_secrets, found))
            scripts = [each for each in found if source.runs_a_script(finding, each)]
            return replace(
                finding,
                targets=tuple(each if each.isprintable() else ascii(each) for each in kept),
                needs_same_code=bool(scripts) or kept != found,
            )
    return finding


class Source:
    def __init__(self, block: Block) -> None:
        self._block = block
        self._lines = block.code.split("\n")

    def targets_of(self, finding: Finding) -> Iterator[str]:
        if finding.message.startswith("In "):  # another file, or an earlier cell
            raise Unknown
        if self._is_a_command(finding):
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

    def runs_a_script(self, finding: Finding, target: str) -> bool:
        """The rest of the code can steer one. If it names the script again, it may write it."""
        if finding.category is not Category.PROCESS and not self._is_a_command(finding):
            return False
        if _IS_FED_ITS_COMMANDS.search(target):
            raise Unknown
        if not _RUNS_A_SCRIPT.search(target):
            return False
        files = ["makefile"] if re.search(r"\bmake\b", target) else _FILE_NAME.findall(target)[:1]
        code, command = self._block.code.lower(), target.lower()
        names = filter(None, (posixpath.basename(each).lower() for each in files))
        if any(code.count(name) > command.count(name) for name in names):
            raise Unknown
        return True

    def without_secrets(self, target: str) -> str:
        """Some are known only by a label in the code, so no page could mask them in a target."""
        for secret in self._sensitive_values:
            spelt = re.compile(re.escape(secret), re.IGNORECASE)
            if (found := spelt.search(target)) and not Scan(target).hits(*found.span()):
                target = spelt.sub("…", target)
        return target

    @cached_property
    def _sensitive_values(self) -> list[str]:
        code = self._block.code
        values = {code[hit.start : hit.end] for hit in Scan(code).hits()}
        if len(values) > SENSITIVE_VALUES:
            raise Unknown
        return sorted(values, key=lambda each: (-len(each), each))

    def _is_a_command(self, finding: Finding) -> bool:
        return self._block.language is Language.SHELL or finding.line in self._escaped_lines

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
        self._assignments: dict[str, ast.Assign] = {}
        self._imports: Counter[str] = Counter()
        self._texts: list[str] = []
        self._steps_left = STEPS
        for node in ast.walk(tree):
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        self._parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            self._loads[node.id if isinstance(node, ast.Name) else node.attr].append(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self._texts.append(node.value)
        elif not isinstance(node, ast.keyword):
            self._bindings.update(filter(None, (getattr(node, each, None) for each in _BINDERS)))
        match node:
            case ast.alias(name=name, asname=str(alias)):
                self._aliases[name.rpartition(".")[2]].append(alias)
            case ast.Import(names=modules):
                self._imports.update(each.name for each in modules)
            case ast.Assign(targets=[ast.Name(id=name)]):
                self._assignments[name] = node

    def uses(self, name: str, line: int) -> list[ast.expr]:
        if self._loads["getattr"] and name in self._texts:
            raise Unknown
        loads = (node for each in (name, *self._aliases[name]) for node in self._loads[each])
        return [node for node in loads if line in (node.lineno, node.end_lineno)]

    def spells(self, text: str) -> bool:
        """A finding that quotes the code's own text has named its target."""
        return ANY not in text and any(text in each for each in self._texts)

    def aims(self, use: ast.AST, category: Category) -> Iterator[str]:
        """Follows what is done with a flagged thing, up to its first arguments."""
        self._spend()
        parent, is_environment = self._parents[use], category is Category.ENVIRONMENT
        if _changes_it(parent, is_environment=is_environment):
            raise Unknown
        match parent:
            case ast.Attribute(attr="copy" | "items" | "keys" | "values") if is_environment:
                yield ANY
            case ast.Attribute() | ast.Await():
                yield from self.aims(parent, category)
            case ast.Subscript(value=value, slice=key) if value is use:
                yield self._text(key)
            case ast.Call(func=function) if function is use:
                yield from self._aims_of_call(parent, category)
            case (
                ast.Assign(targets=[ast.Name(id=name)])
                | ast.withitem(optional_vars=ast.Name(id=name))
            ) if self._bindings[name] == 1:
                yield from (aim for each in self._loads[name] for aim in self.aims(each, category))
            case ast.Expr():
                return
            case _ if is_environment:
                yield from [ANY] * (not isinstance(use, ast.Call))
            case _ if not _only_prints(parent):
                raise Unknown

    def _aims_of_call(self, call: ast.Call, category: Category) -> Iterator[str]:
        if _name_of(call) in ("putenv", "unsetenv"):
            raise Unknown
        arguments = _aiming_arguments(call, category)
        yield from map(self._text, arguments)
        if category is Category.PROCESS and arguments:
            self._ensure_nothing_expands(call, arguments[0])
        # A connection can be aimed elsewhere later.
        connects = category is Category.NETWORK and _CONNECTIONS.fullmatch(_name_of(call))
        if connects or not arguments:
            yield from self.aims(call, category)

    def _ensure_nothing_expands(self, call: ast.Call, command: ast.expr) -> None:
        text = self._text(command)
        has_a_shell = isinstance(self._value(command), str) or _HAS_A_SHELL.search(text)
        if _EXPANDS.search(text) and (has_a_shell or any(k.arg == "shell" for k in call.keywords)):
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
            case ast.Attribute(value=ast.Name(id=module), attr=name):
                is_constant = (name.isupper() or name == "executable") and not self._bindings[name]
                is_module = self._bindings[module] == self._imports[module] > 0
                is_known = is_constant and is_module and module in _MODULES_WITH_CONSTANTS
                return ast.unparse(node) if is_known else None
            case ast.Name():
                return self._variable(node)
        return None

    def _variable(self, use: ast.Name) -> Value | None:
        """One that is set once, before its use, at the top of the code or of the use's function."""
        assignment = self._assignments.get(use.id)
        if not assignment or self._bindings[use.id] > 1 or self._bindings["*"]:
            return None
        body = self._parents[assignment]
        is_in_scope = isinstance(body, ast.Module) or (
            isinstance(body, ast.FunctionDef) and use.lineno <= (body.end_lineno or 0)
        )
        if not is_in_scope or assignment.lineno >= use.lineno:
            return None
        value = self._value(assignment.value)
        # Any other use of a list might change it.
        return value if isinstance(value, str) or len(self._loads[use.id]) == 1 else None


def _aiming_arguments(call: ast.Call, category: Category) -> list[ast.expr]:
    """Any argument can change what a program does. Elsewhere, most keywords are only options."""
    takes_all = category not in (Category.NETWORK, Category.ENVIRONMENT) or not call.args
    keywords = (
        each.value
        for each in call.keywords
        if (takes_all or _AIMING_KEYWORDS.fullmatch(each.arg or "key")) and not _is_a_switch(each)
    )
    is_a_lookup = category is Category.ENVIRONMENT and _name_of(call) in ("get", "getenv")
    # What follows the name is only a default.
    return [*call.args[: 1 if is_a_lookup else None], *keywords]


def _changes_it(node: ast.AST, *, is_environment: bool) -> bool:
    if isinstance(node, ast.Subscript):
        return not isinstance(node.ctx, ast.Load)
    return is_environment and getattr(node, "attr", None) in _CHANGES_THE_ENVIRONMENT


def _only_prints(node: ast.AST) -> bool:
    is_print = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "print"
    return is_print or isinstance(node, ast.FormattedValue)


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_a_switch(keyword: ast.keyword) -> bool:
    value = keyword.value
    return isinstance(value, ast.Constant) and not isinstance(value.value, str | bytes)
