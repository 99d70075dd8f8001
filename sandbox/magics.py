"""Turns IPython's `!`, `%` and `?` lines into Python, line for line. Valid Python never changes.

The policy reads this translation, and every sandbox runs it: a kernel has its own translator
switched off. So the two cannot disagree about what a block says. The calls are those of `Notebook`,
in `supervisor/hooks/notebook.py`.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from sandbox import bound_names
from sandbox.blocks import Block, Language
from sandbox.supervisor.hooks.notebook import RUN_THEIR_BODY, TIMERS

NOTEBOOK = "__notebook__"
# In one block. Any more escapes are syntax errors, and any more `{name}` are left to the shell.
MAX_ESCAPES = MAX_FIELDS = 1000

_COMMANDS = {"pip", "conda", "mamba", "uv", "ls", "cat", "pwd", "mkdir", "rm", "rmdir", "cp", "mv"}
_NAME = r"[^\W\d]\w*+(?:\.\w++)*+"
_BREAK, _REST = r"(?:\r\n?+|\n)", r"[^\r\n]*+"
_BREAKS = re.compile(_BREAK)
_BARE_PIP = "pip install"  # never valid Python, and IPython runs it with no `%`
_ESCAPE = re.compile(
    rf"(?P<before>[ \t]*+(?P<targets>{_NAME}(?:[ \t]*+,[ \t]*+{_NAME})*+[ \t]*+=[ \t]*+)?)"
    rf"(?:(?P<bang>!!?+)(?!=)|(?:%|(?={_BARE_PIP}\b))(?P<magic>[^\W\d]\w*+))"
    rf"(?P<rest>(?:\\{_BREAK}|[^\r\n])*+)"
)
_HELP = re.compile(
    rf"(?P<before>[ \t]*+)(?:\?\??(?P<after>{_NAME})|(?P<ahead>{_NAME})\?\??)[ \t]*+(?![^\r\n])"
)
_CELL_MAGIC = re.compile(
    rf"(?P<before>(?:[ \t]*+(?:#{_REST})?{_BREAK})*+)%%(?P<magic>\w++)(?P<rest>{_REST})"
)
# Most code has no line that could be an escape, and is not looked through.
_SIGN = re.compile(r"[!%?](?<![^\s=].)(?!=)|\?[ \t]*+(?![^\r\n])")
# What decides where a Python statement ends. A string that is never closed runs to the end.
_TOKEN = re.compile(
    r"""'''(?:\\.|[^\\']|'(?!''))*+(?:''')? | \"\"\"(?:\\.|[^\\"]|"(?!""))*+(?:\"\"\")?
    | '(?:\\\r\n|\\.|[^\\'\r\n])*+'? | "(?:\\\r\n|\\.|[^\\"\r\n])*+"? | \#[^\r\n]*+
    | \\?(?:\r\n?+|\n) | [][(){}]""",
    re.VERBOSE | re.DOTALL,
)
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_FIELD = re.compile(
    rf"\{{\{{|\}}\}}|\$\$(?=[\w({{])|\$\{{[^{{}}]*+\}}|\\.|'|\$(?P<dollar>{_NAME})"
    r"|\{(?P<braces>[^{}\\#]{1,200}+)\}"
)
_FORMAT = re.compile(r"(?:![rs])?(?::[<>^]?\d{0,3},?(?:\.\d{1,2})?[a-z%]?)?$")
_BRACE_LIST = re.compile(r"[\w./*-]*+,[\w./*,-]*+")
_VARIABLE = re.compile(r"(?<![\w.])[^\W\d]\w*+(?![('\"])")
_FUNCTION = re.compile(r"(?<![\w.])[^\W\d]\w*+")
_MAX_EXPRESSION = 1000
_MARKER = "__escape_"
_EMPTIED = {"'": "'' ", '"': "'' ", "#": ""}
_LOOP_TARGETS = re.compile(r"\bfor\b[\w\s,()*]{1,200}?\bin\b")
_FUTURE = re.compile(rf"(from __future__ import [a-z_, ]++)(?=#|{_BREAK}|\Z)")
_WRITE = re.compile(
    r"(?P<appends>(?:-a|--append)\s++)?"
    r"(?:(?P<path>[\w./][\w./-]*+)|(?P<quote>['\"])(?P<quoted>[\w./][\w./ -]*+)(?P=quote))"
)
_FOLDER = re.compile(r"(?P<quote>['\"]?)(?P<path>[^'\"~-][^'\"]*+)(?P=quote)")

warnings.filterwarnings("ignore", module=bound_names.FILENAME)


class Kind(Enum):
    SHELL = auto()
    NOTHING = auto()  # it has no effect anywhere
    PYTHON = auto()  # it does what it says, in a script too
    IPYTHON = auto()  # only a kernel obeys it
    IPYTHON_CELL = auto()  # only a kernel obeys it, and a script fails


@dataclass(frozen=True)
class Escape:
    """Lines that are not Python: one, those that a backslash joins, or a `%%` line and its body."""

    kind: Kind
    lines: range  # counted from 1


@dataclass(frozen=True)
class Translation:
    python: str
    escapes: tuple[Escape, ...] = ()


def as_python(block: Block) -> Block:
    is_python = block.language is Language.PYTHON
    return replace(block, code=translate(block.code).python) if is_python else block


def all_as_python(blocks: Iterable[Block]) -> tuple[Block, ...]:
    return tuple(map(as_python, blocks))


def translate(code: str) -> Translation:
    return _Translator(code).whole() if may_have_escapes(code) else Translation(code)


def may_have_escapes(code: str) -> bool:
    return _BARE_PIP in code or bool(_SIGN.search(code))


class _Translator:
    def __init__(self, code: str) -> None:
        self._code = code
        self._escapes: list[Escape] = []
        self._fields_left = MAX_FIELDS
        self._scopes: bound_names.Scopes = ()  # around the escape that is being translated

    def whole(self) -> Translation:
        cell = _CELL_MAGIC.match(self._code)
        python = self._cell(cell) if cell else self._lines(self._code, 1)
        return Translation(python, tuple(self._escapes))

    def _cell(self, found: re.Match[str]) -> str:
        name, arguments = found["magic"], found["rest"].strip()
        # It keeps the end of the magic's own line, so its lines count on from there.
        body, line = self._code[found.end() :], _count_lines(found["before"]) + 1
        kind, last = Kind.PYTHON, line
        if name == "time" and not arguments:
            python = self._lines(body, line, opening=_call("time_the_rest"))
        elif name in RUN_THEIR_BODY and not arguments:
            python = _call("cell_magic", repr(name), "''", repr(self._lines(body, line))) + "\n"
        elif name in ("bash", "sh") and not arguments:
            kind, last = Kind.SHELL, line + _count_lines(body.rstrip())
            python = _call("shell_script", repr(body.replace("\r\n", "\n"))) + "\n"
        elif name == "writefile" and (target := _WRITE.fullmatch(arguments)):
            path = target["path"] or target["quoted"]
            texts = path, "a" if target["appends"] else "w", _BREAKS.sub("", body, 1)
            python = _call("write_file", *map(repr, texts)) + "\n"
        else:
            kind, last = Kind.IPYTHON_CELL, line + _count_lines(body.rstrip())
            python = _call("cell_magic", *map(repr, (name, arguments, _BREAKS.sub("", body, 1))))
        self._escapes.append(Escape(kind, range(line, last + 1)))
        return found["before"] + python

    def _lines(self, code: str, line: int, opening: str = "") -> str:
        pieces, parts = list(_pieces(code)), [opening]
        scopes = _scopes_of_escapes(pieces) if any(map(_may_have_fields, pieces)) else {}
        first = 0 if opening else None  # the first part that is an escape at the top level
        futures = []
        for index, piece in enumerate(pieces):
            if isinstance(piece, str):
                line += _count_lines(piece)
                if first is not None and (future := _FUTURE.match(piece)):
                    futures.append(future[1])
                    parts.append("pass" + piece[future.end() :])
                else:
                    parts.append(piece)
                continue
            if first is None and not piece[0][0].isspace():
                first = len(parts)
            self._scopes = scopes.get(f"{_MARKER}{index}", ())
            kind, python = self._escape(piece)
            joined = _count_lines(piece[0])
            self._escapes.append(Escape(kind, range(line, line + joined + 1)))
            parts.append(piece["before"] + python + "\n" * joined)
            line += joined
        if first is not None:  # Python allows no statement before these
            parts[first] = "; ".join([*futures, parts[first]])
        return "".join(parts)

    def _escape(self, found: re.Match[str]) -> tuple[Kind, str]:
        if found.re is _HELP:
            name = found["after"] or found["ahead"]
            return Kind.IPYTHON, _call("line_magic", "'pinfo'", repr(name))
        rest, magic = re.sub(rf"\\{_BREAK}", " ", found["rest"]).strip(), found["magic"]
        if magic is None or (magic in _COMMANDS and not (magic == "pwd" and found["targets"])):
            method = "shell_output" if found["targets"] or found["bang"] == "!!" else "shell"
            return Kind.SHELL, _call(method, *self._filled(f"{magic or ''} {rest}".strip()))
        if magic == "matplotlib" or (magic == "config" and rest.startswith("InlineBackend.")):
            return Kind.NOTHING, "None" if found["targets"] else "pass"
        if magic == "cd" and (folder := _FOLDER.fullmatch(rest)):
            return Kind.PYTHON, _call("change_folder", *self._filled(folder["path"]))
        if magic in TIMERS and rest and rest[0] not in "-%?" and not rest.endswith("?"):
            return self._timed(magic, rest)
        return Kind.IPYTHON, _call("line_magic", repr(magic), repr(rest))

    def _timed(self, magic: str, code: str) -> tuple[Kind, str]:
        kind, stopwatch = Kind.PYTHON, _call("stopwatch")
        if (inner := _ESCAPE.fullmatch(code)) and inner["bang"]:
            kind, python = self._escape(inner)
            code = inner["before"] + python
        is_short = len(code) <= _MAX_EXPRESSION
        if magic != "time" or not is_short or not bound_names.is_whole(f"with _: {code}"):
            # As a body, it cannot run on into the next line, and is not split into words.
            return kind, _call("cell_magic", repr(magic), "''", repr(code))
        if _compiles(code) and _compiles(f"({code})"):
            return kind, _call("timed", stopwatch, f"({code})")
        return kind, f"with {stopwatch}: {code}"

    def _filled(self, command: str) -> Iterator[str]:
        """Its own text and what Python fills in, by turns."""
        doubled = ("{{", "}}", "$$") if "{{" in command else ("$$",)
        texts, at, is_quoted = [], 0, False
        for field in _FIELD.finditer(command):
            texts.append(command[at : field.start()])
            at, is_quoted = field.end(), is_quoted ^ (field[0] == "'")
            expression = field["braces"] or (not is_quoted and field["dollar"])
            if expression and (python := self._field(expression, field[0])):
                yield from (repr("".join(texts)), python)
                texts = []
            else:
                texts.append(field[0][0] if field[0] in doubled else field[0])
        yield repr("".join(texts) + command[at:])

    def _field(self, expression: str, as_written: str) -> str | None:
        """None if it is not Python, as in `awk '{print $1}'` and `mkdir out/{a,b}`."""
        self._fields_left -= 1
        if self._fields_left < 0 or _BRACE_LIST.fullmatch(expression):
            return None
        plain = _FORMAT.sub("", expression, 1).strip()
        words = _TOKEN.sub(lambda token: token[0] if token[0] in _DEPTH else " ", plain)
        filled = f'f"""{{{expression}}}"""'
        if not _compiles(plain) or not _compiles(filled):
            return None
        free = bound_names.free_names(plain)
        names = (*_VARIABLE.findall(words), *_FUNCTION.findall(words))
        if (name := next(filter(free.__contains__, names), None)) is None:
            return None
        # The shell is never left to guess at a variable of the block's own.
        if bound_names.is_bound(name, self._scopes):
            return filled
        return _call("if_defined", repr(name), f"lambda: {filled}", repr(as_written))


def _may_have_fields(piece: str | re.Match[str]) -> bool:
    return not isinstance(piece, str) and ("$" in piece[0] or "{" in piece[0])


def _scopes_of_escapes(pieces: list[str | re.Match[str]]) -> dict[str, bound_names.Scopes]:
    python = "".join(
        _outline(piece) if isinstance(piece, str) else f"{piece['before']}{_MARKER}{index}"
        for index, piece in enumerate(pieces)
    )
    return bound_names.scopes_by_marker(python, _MARKER)


def _outline(statement: str) -> str:
    """It binds the same names. The parser is slow over a long f-string, so strings are emptied."""
    bare = _TOKEN.sub(lambda token: _EMPTIED.get(token[0][0], token[0]), statement)
    # From Python 3.12, the symbol table gives a comprehension's variables to the scope around it.
    start = bracket.start() if (bracket := re.search(r"[\[{]", bare)) else len(bare)
    return bare[:start] + _LOOP_TARGETS.sub("for __ in", bare[start:])


def _call(method: str, *arguments: str) -> str:
    return f"{NOTEBOOK}.{method}({', '.join(arguments)})"


def _compiles(expression: str) -> bool:
    try:
        compile(expression, bound_names.FILENAME, "eval", dont_inherit=True)
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return False
    return True


def _count_lines(text: str) -> int:
    return len(_BREAKS.findall(text))


def _pieces(code: str) -> Iterator[str | re.Match[str]]:
    """Each statement of Python, and each escape."""
    at, room = 0, MAX_ESCAPES
    while at < len(code):
        found = (_ESCAPE.match(code, at) or _HELP.match(code, at)) if room else None
        room -= bool(found)
        end = found.end() if found else _end_of_statement(code, at)
        yield found or code[at:end]
        at = end


def _end_of_statement(code: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(code, start):
        depth += _DEPTH.get(token[0], 0)
        if token[0][0] in "\r\n" and depth <= 0:
            return token.end()
    return len(code)
