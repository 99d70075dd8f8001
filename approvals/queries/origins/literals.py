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
# Of the expressions that one line is followed to.
NODES = 500
# What is put together may be this many times as long as the code, and a few texts more.
GROWTH = 3

_ESCAPE = re.compile(r"^([ \t]*)(?:(?:\w+ *= *)?[!%]|pip3? ).*", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)=(\"[^\"]*\"|'[^']*'|\S*)", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_COMMENT = re.compile(r"(?:^|\s)#\s(.*)")
_FIELD = re.compile(r"\{\w*\}|%s")


class Literals:
    def __init__(self, block: Block) -> None:
        self.lines = block.code.split("\n")
        self._code = block.code
        self._tree = _parsed(block.code) if block.language is Language.PYTHON else None
        self._folded: dict[ast.AST, str] = {}
        self._commands: dict[int, str] = {}
        self._room = GROWTH * len(block.code) + 5 * LONGEST

    def at(self, line: int) -> list[str]:
        """What the statement on a line is given, directly or through variables."""
        if self._is_shell(line):
            return [self._command(line)]
        return list(dict.fromkeys(islice(self._texts(self._reached_from(line)), TEXTS)))

    def everywhere(self) -> Iterator[tuple[int, str]]:
        """Each string, command and comment once, with its first line."""
        lines: dict[str, int] = {}
        for number, line in enumerate(self.lines, 1):
            texts = [comment[1][:LONGEST]] if (comment := _COMMENT.search(line)) else []
            if self._is_shell(number):
                texts.append(self._command(number))
            else:
                nodes = [n for n in self._nodes_on.get(number, ()) if not isinstance(n, ast.Name)]
                texts += self._texts(nodes)
            for text in texts:
                lines.setdefault(text, number)
        return ((number, text) for text, number in lines.items())

    def _afford(self, text: str) -> str:
        """Or a few lines could repeat a long value until it filled the memory."""
        if len(text) > self._room:
            return UNKNOWN
        self._room -= len(text)
        return text

    def _is_shell(self, line: int) -> bool:
        return self._tree is None or bool(_ESCAPE.match(self.lines[line - 1]))

    def _command(self, line: int) -> str:
        if line not in self._commands:
            command = ""
            for text in self.lines[line - 1 : line + 20]:
                command += text.removesuffix("\\")
                if not text.endswith("\\"):
                    break
            for _ in range(DEPTH if "$" in command else 0):
                command = _VARIABLE.sub(self._value_of, command[:LONGEST])
            self._commands[line] = _COMMENT.sub("", command[:LONGEST]).strip().lstrip("!%")
        return self._commands[line]

    def _value_of(self, variable: re.Match[str]) -> str:
        value = self._variables.get(variable[1])
        return variable[0] if value is None else self._afford(value)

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
        """The nearest first."""
        depths = dict.fromkeys(self._nodes_on.get(line, [])[: NODES // 2], 1)
        reached = list(depths)
        for node in reached:
            depth, following = depths[node], islice(ast.iter_child_nodes(node), TEXTS)
            if isinstance(node, ast.Name):
                depth, following = depth + 1, islice(self._values.get(node.id, ()), VALUES)
            for each in following:
                if len(reached) == NODES:
                    return reached
                if each not in depths and depth <= DEPTH:
                    depths[each] = depth
                    reached.append(each)
        return reached

    def _texts(self, nodes: list[ast.AST]) -> Iterator[str]:
        return (text for text in map(self._text, nodes) if text.strip(f"{UNKNOWN} "))

    def _text(self, node: ast.AST) -> str:
        if node not in self._folded:
            # A variable can be made of itself.
            self._folded[node] = UNKNOWN
            try:
                text = self._fold(node)[:LONGEST]
            except RecursionError:
                return UNKNOWN
            is_written = isinstance(node, ast.Constant | ast.Name | ast.FormattedValue)
            self._folded[node] = text if is_written else self._afford(text)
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
                return "".join(map(self._text, parts[:100]))
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                # A program and its arguments.
                return " ".join(map(self._text, parts[:100]))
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
                return "/".join(map(self._text, node.args[:100]))
            case ast.Call(func=ast.Name(id="Path" | "str") | ast.Attribute(attr="Path"), args=[a]):
                return self._text(a)
        return UNKNOWN

    def _filled(self, form: ast.expr, values: list[ast.expr]) -> str:
        texts = map(self._text, values)
        return _FIELD.sub(lambda _: next(texts, UNKNOWN), self._text(form))


def written_in(blocks: list[Block]) -> str:
    """Code, and the strings that it puts together. Output that repeats these is only an echo."""
    texts = (text for block in blocks for _, text in Literals(block).everywhere())
    return "\n".join([*(block.code for block in blocks), *texts])


def _parsed(code: str) -> ast.Module | None:
    """Code that Python cannot read is taken line by line, as a shell's is."""
    for attempt in (code, _ESCAPE.sub(r"\1pass", code)):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(attempt)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None
