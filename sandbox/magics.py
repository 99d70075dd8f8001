"""Turns IPython's `!`, `%` and `?` lines into Python, line for line.

The policy reads this translation, and the kernel runs it with its own translator switched off. So
the two cannot disagree about what a cell says.
"""

import re
from dataclasses import dataclass

SHELL, CAPTURED_SHELL, HELP = "!", "!!", "?"
TIMERS = ("time", "timeit")

_NAME = r"[^\W\d]\w*+(?:\.\w++)*+"
_ESCAPE = re.compile(
    rf"(?P<before>[ \t]*+(?P<targets>{_NAME}(?:[ \t]*+,[ \t]*+{_NAME})*+[ \t]*+=[ \t]*+)?)"
    r"(?:(?P<bang>!!?+)|%(?P<magic>\w++))(?P<rest>(?:\\\n|.)*+)"
)
_HELP = re.compile(
    rf"(?P<before>[ \t]*+)(?:\?\??(?P<after>{_NAME})|(?P<ahead>{_NAME})\?\??)[ \t]*+$", re.MULTILINE
)
_CELL_MAGIC = re.compile(r"(?P<before>(?:[ \t]*+\n)*+)%%(?P<magic>\w++)(?P<rest>.*+)\n?")
# What decides where a Python statement ends. A string that is never closed runs to the end.
_TOKEN = re.compile(
    r"""'''(?:\\.|[^\\']|'(?!''))*+(?:''')? | \"\"\"(?:\\.|[^\\"]|"(?!""))*+(?:\"\"\")?
    | '(?:\\.|[^\\'\n])*+'? | "(?:\\.|[^\\"\n])*+"? | \#[^\n]*+ | \\\n | [][(){}\n]""",
    re.VERBOSE | re.DOTALL,
)
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


@dataclass(frozen=True)
class Escape:
    """A line that is not Python. `body` is the rest of the cell, for a `%%` line."""

    name: str  # a magic's, or one of SHELL, CAPTURED_SHELL and HELP
    arguments: str
    body: str | None = None
    body_line: int = 0

    @property
    def call(self) -> str:
        if self.name in (SHELL, CAPTURED_SHELL):
            method = "system" if self.name == SHELL else "getoutput"
            return f"get_ipython().{method}({self.arguments!r})"
        if self.body is not None:
            body = _translate_lines(self.body).python if self.name in TIMERS else self.body
            return f"get_ipython().run_cell_magic({self.name!r}, {self.arguments!r}, {body!r})"
        name = "pinfo" if self.name == HELP else self.name
        return f"get_ipython().run_line_magic({name!r}, {self.arguments!r})"


@dataclass(frozen=True)
class Translation:
    python: str
    # By line, counted from 1. In `python`, each is the value of the statement on that line.
    escapes: dict[int, Escape]


def translate(code: str) -> Translation:
    if whole := _CELL_MAGIC.match(code):
        line = whole["before"].count("\n") + 1
        escape = Escape(whole["magic"], whole["rest"].strip(), code[whole.end() :], line + 1)
        return Translation(f"{whole['before']}{escape.call}\n", {line: escape})
    return _translate_lines(code)


def timed_code(escape: Escape) -> Translation | None:
    """What `%time` or `%timeit` runs, at its lines in the cell. None if it has options."""
    if escape.name not in TIMERS or escape.body is None or escape.arguments:
        return None
    return _translate_lines("\n" * (escape.body_line - 1) + escape.body)


def _translate_lines(code: str) -> Translation:
    parts, escapes, at, line = [], {}, 0, 1
    while at < len(code):
        if found := _ESCAPE.match(code, at) or _HELP.match(code, at):
            end, escapes[line] = found.end(), _escape_of(found, line)
            parts.append(found["before"] + escapes[line].call + "\n" * found[0].count("\n"))
        else:
            end = _end_of_statement(code, at)
            parts.append(code[at:end])
        at, line = end, line + code.count("\n", at, end)
    return Translation("".join(parts), escapes)


def _escape_of(found: re.Match[str], line: int) -> Escape:
    if found.re is _HELP:
        return Escape(HELP, found["after"] or found["ahead"])
    rest, magic = found["rest"].replace("\\\n", " ").strip(), found["magic"]
    if magic == "pip":
        return Escape(SHELL, f"pip {rest}")
    if magic in TIMERS and rest and rest[0] not in "-%!?" and "?" not in rest:
        # As a body, it is not split into words and joined again.
        return Escape(magic, "", rest, line)
    if magic:
        return Escape(magic, rest)
    return Escape(CAPTURED_SHELL if found["targets"] else found["bang"], rest)


def _end_of_statement(code: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(code, start):
        depth += _DEPTH.get(token[0], 0)
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(code)
