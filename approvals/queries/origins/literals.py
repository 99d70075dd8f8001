"""The text that code spells out, put together where the code has it in pieces."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from sandbox.blocks import Block, Language

# Stands for a part that only a run could tell.
UNKNOWN = "\0"
LONGEST = 2_000
# How many variables deep a value is followed.
DEPTH = 6
# Of the values that one variable is given, and of the texts that one line is.
VALUES = 10
TEXTS = 50

_ESCAPE = re.compile(r"^([ \t]*)(?:(?:\w+ *= *)?[!%]|pip3? ).*", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^\s*(?:export\s+)?(\w+)=(\"[^\"]*\"|'[^']*'|\S*)", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_COMMENT = re.compile(r"(?:^|\s)#\s(.*)")
_FIELD = re.compile(r"\{\w*\}|%s")


class Literals:
    def __init__(self, block: Block) -> None:
        self.lines = block.code.split("\n")
        self._code = block.code
        self._tree = _parsed(block.code) if block.language is Language.PYTHON else None
        self._folded: dict[ast.AST, str] = {}

    def at(self, line: int) -> list[str]:
        """What the statement on a line is given, directly or through variables."""
        if self._is_shell(line):
            return [self._command(line)]
        return list(dict.fromkeys(islice(self._texts(self._reached_from(line)), TEXTS)))

    def everywhere(self) -> Iterator[tuple[int, str]]:
        """Each string, command and comment, with its line."""
        for number, line in enumerate(self.lines, 1):
            if comment := _COMMENT.search(line):
                yield number, comment[1][:LONGEST]
            if self._is_shell(number):
                yield number, self._command(number)
            else:
                nodes = [n for n in self._nodes_on.get(number, ()) if not isinstance(n, ast.Name)]
                yield from ((number, text) for text in self._texts(nodes))

    def _is_shell(self, line: int) -> bool:
        return self._tree is None or bool(_ESCAPE.match(self.lines[line - 1]))

    def _command(self, line: int) -> str:
        command = ""
        for text in self.lines[line - 1 : line + 20]:
            command += text.removesuffix("\\")
            if not text.endswith("\\"):
                break
        for _ in range(DEPTH):
            command = _VARIABLE.sub(lambda m: self._variables.get(m[1], m[0]), command[:LONGEST])
        return _COMMENT.sub("", command[:LONGEST]).strip().lstrip("!%")

    @cached_property
    def _variables(self) -> dict[str, str]:
        found = _ASSIGNMENT.findall(self._code)
        return {name: value.strip("\"'")[:LONGEST] for name, value in found}

    @cached_property
    def _nodes_on(self) -> dict[int, list[ast.AST]]:
        nodes: dict[int, list[ast.AST]] = defaultdict(list)
        for node in ast.walk(self._tree) if self._tree else ():
            if isinstance(node, ast.expr):
                nodes[node.lineno].append(node)
        return dict(nodes)

    @cached_property
    def _values(self) -> dict[str, list[ast.expr]]:
        """All that each variable or parameter is given, whatever its scope."""
        values = defaultdict(list)
        nodes = list(ast.walk(self._tree)) if self._tree else []
        functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
        for node in nodes:
            match node:
                case (
                    ast.Assign(targets=[target, *_], value=value)
                    | ast.AnnAssign(target=target, value=ast.expr() as value)
                    | ast.For(target=target, iter=value)
                    | ast.comprehension(target=target, iter=value)
                    | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
                ):
                    pairs = [(target, value)]
                    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                        pairs = list(zip(target.elts, value.elts, strict=False))
                    for name, given in pairs:
                        if isinstance(name, ast.Name):
                            values[name.id].append(given)
                case ast.Call(func=ast.Name(id=called)) if called in functions:
                    for each, given in zip(functions[called].args.args, node.args, strict=False):
                        values[each.arg].append(given)
        return dict(values)

    def _reached_from(self, line: int) -> list[ast.AST]:
        reached: dict[ast.AST, None] = {}
        level = self._nodes_on.get(line, [])
        for _ in range(DEPTH):
            new = {n: None for top in level if top not in reached for n in ast.walk(top)}
            reached |= new
            names = dict.fromkeys(node.id for node in new if isinstance(node, ast.Name))
            level = [value for name in names for value in self._values.get(name, [])[:VALUES]]
        return list(reached)

    def _texts(self, nodes: list[ast.AST]) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, ast.List | ast.Tuple):
                # A program and its arguments.
                text = " ".join(map(self._text, node.elts))[:LONGEST]
            else:
                text = self._text(node)
            if text.strip(f"{UNKNOWN} "):
                yield text

    def _text(self, node: ast.AST) -> str:
        if node not in self._folded:
            # A variable can be made of itself.
            self._folded[node] = UNKNOWN
            try:
                self._folded[node] = self._fold(node)[:LONGEST]
            except RecursionError:
                return UNKNOWN
        return self._folded[node]

    def _fold(self, node: ast.AST) -> str:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name) if name in self._values:
                return self._text(self._values[name][0])
            case ast.FormattedValue(value=value):
                return self._text(value)
            case ast.JoinedStr(values=parts):
                return "".join(map(self._text, parts))
            case ast.BinOp(op=ast.Add() | ast.Div() as op, left=left, right=right):
                return self._text(left) + "/" * isinstance(op, ast.Div) + self._text(right)
            case ast.BinOp(op=ast.Mod(), left=left, right=right):
                return self._filled(left, right.elts if isinstance(right, ast.Tuple) else [right])
            case ast.Call():
                return self._result_of(node)
        return UNKNOWN

    def _result_of(self, node: ast.Call) -> str:
        match node:
            case ast.Call(func=ast.Attribute(attr="format", value=form)):
                return self._filled(form, [*node.args, *(each.value for each in node.keywords)])
            case ast.Call(
                func=ast.Attribute(attr="join", value=joint),
                args=[ast.List(elts=parts) | ast.Tuple(elts=parts)],
            ):
                return self._text(joint).join(map(self._text, parts[:100]))
            case ast.Call(func=ast.Attribute(attr="join"), args=[_, _, *_]):
                return "/".join(map(self._text, node.args))
            case ast.Call(func=ast.Name(id="Path" | "str") | ast.Attribute(attr="Path"), args=[a]):
                return self._text(a)
        return UNKNOWN

    def _filled(self, form: ast.expr, values: list[ast.expr]) -> str:
        texts = map(self._text, values)
        return _FIELD.sub(lambda _: next(texts, UNKNOWN), self._text(form))


def _parsed(code: str) -> ast.Module | None:
    """Code that Python cannot read is taken line by line, as a shell's is."""
    for attempt in (code, _ESCAPE.sub(r"\1pass", code)):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(attempt)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None
