"""Tells a program from a few lines that belong in one. The code is parsed, never run."""

import ast
import builtins
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from mayrun._adapters.fences import PYTHON_TAGS
from mayrun._models import Block

EXCERPT_LINES = 20

_GIVEN = {*dir(builtins), "display", "__file__"}
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_SETTINGS = {"basicConfig", "filterwarnings", "seed", "set_option", "simplefilter", "use"}
_FILENAME = re.compile(r"\A\s*+#\s*+filename:\s*+(\S++)")
_MAGIC = re.compile(r"^[!%].*+", re.MULTILINE)
_MID_PROGRAM = re.compile(r"[ \t]++\S|(return|yield|break|continue|elif|else|except|finally)\b")
_SHELL_SET_UP = re.compile(
    r"(sudo |python3? -m |uv )?(pip3?|conda|apt|apt-get|npm) |(cd|export|set|source) |\w++=\S*+$"
)
_SHELL_SCRIPT = re.compile(r"(?:python3?|bash|sh) ++([\w./-]+\.(?:py|sh))\b")


@dataclass(frozen=True)
class Snippet:
    defines: set[str] = field(default_factory=set)
    # Names that it reads without having set them, or the script that it starts.
    needs: set[str] = field(default_factory=set)
    # Whether it does more than import, define, assign and set things up.
    acts: bool = False
    is_broken: bool = False

    @property
    def is_program(self) -> bool:
        return self.acts and not (self.needs or self.is_broken)


def is_excerpt(block: Block) -> bool:
    """Whether it is a few lines of Python that begin in the middle of a program."""
    lines = _statements(block.code)
    is_short = 0 < len(lines) <= EXCERPT_LINES
    return is_short and block.language in PYTHON_TAGS and bool(_MID_PROGRAM.match(lines[0]))


def snippet_of(block: Block) -> Snippet:
    if is_excerpt(block):
        return Snippet(is_broken=True)
    saved = set(_FILENAME.findall(block.code))
    if block.language not in PYTHON_TAGS:
        commands = [part.strip() for line in _statements(block.code) for part in line.split("&&")]
        work = [command for command in commands if not _SHELL_SET_UP.match(command)]
        # "Run it with `python a.py`" is about someone's program.
        scripts = {found[1] for found in map(_SHELL_SCRIPT.match, work[:1]) if found}
        return Snippet(saved, scripts, acts=bool(saved or work))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_MAGIC.sub("", block.code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # A quoted `if` or `for` often comes without its body.
        return Snippet(acts=not block.code.rstrip().endswith(":"), is_broken=True)
    defines: set[str] = set()
    needs: set[str] = set()
    needs_when_called: set[str] = set()
    nodes = list(_in_order(tree))
    for node in nodes:
        if isinstance(node, _FUNCTIONS):
            inner = list(ast.walk(node))
            own = {name for each in inner for name in _bound(each)}
            needs_when_called |= {name for each in inner for name in _read(each)} - own
            defines.update(n for each in inner if isinstance(each, ast.Global) for n in each.names)
        needs |= _read(node) - defines
        defines |= _bound(node)
    needs = set() if "*" in defines else (needs | (needs_when_called - defines)) - _GIVEN
    return Snippet(defines | saved, needs, acts=bool(saved) or any(map(_is_action, nodes)))


def _statements(code: str) -> list[str]:
    lines = code.replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip()[:1] not in ("", "#")]


def _in_order(tree: ast.AST) -> Iterator[ast.AST]:
    """The nodes outside functions, with each value before the name that it is given."""
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, _FUNCTIONS):
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr):
                children.reverse()
            children.sort(key=lambda child: not isinstance(child, ast.comprehension))
            stack += reversed(children)


def _read(node: ast.AST) -> set[str]:
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return {node.target.id}
    return {node.id} if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) else set()


def _bound(node: ast.AST) -> set[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return {name}
        case ast.alias():
            return {node.asname or node.name.partition(".")[0]}
    # A function, a class, a caught exception or a part of a pattern.
    named = getattr(node, "name", None)
    return {named} if isinstance(named, str) else set()


def _is_action(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()):
            return False
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name))):
            return name not in _SETTINGS
    return isinstance(node, ast.Expr | ast.Assert)
