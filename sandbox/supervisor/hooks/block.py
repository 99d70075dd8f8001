"""Compiles a block, for an interpreter that was started as `python block.pyc SCRIPT SOURCE`.

The interpreter itself then runs it, with no frame beneath it, as it would have run SCRIPT. That has
the block as it was written, for tracebacks. SOURCE has it as Python: most often the same file.
"""

from __future__ import annotations

import os
import sys

from sandbox.supervisor.forked import cpython
from sandbox.supervisor.hooks import ends_in_print

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_ONLY_AST = 0x400  # `ast.PyCF_ONLY_AST`, but that module is slow to import
# What these give says only that they did their work.
_ACTIONS = frozenset(
    {
        *("write", "writerow", "writeheader", "write_text", "write_bytes", "seek", "truncate"),
        *("system", "call", "check_call", "copy2", "copyfile", "copytree", "move", "make_archive"),
        *("dump", "to_sql", "register", "signal", "shutil.copy"),
    }
)


def compile_for_the_interpreter(notebook: Any, compiled: str, script: str, source: str) -> None:
    command = [sys.executable, "-u", "-B"]
    try:
        with open(source, "rb") as file:  # noqa: PTH123 (so is pathlib)
            cpython.save_compiled(_code_of(file.read(), script, notebook), compiled)
    except Exception:  # noqa: BLE001 (a plain interpreter has its own words for each)
        os.execve(command[0], [*command, source], os.environ)
    sys.argv[:] = [script]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[:] = [*command, script]


def pose_as_the_script(compiled: str) -> None:
    cpython.pose_as(sys.argv[0], compiled)


def _code_of(source: bytes, script: str, notebook: Any) -> CodeType:
    """It hands the value of a last expression to the notebook."""
    if ends_in_print(source):
        return compile(source, script, "exec", dont_inherit=True)
    tree: Any = compile(source, script, "exec", _ONLY_AST, dont_inherit=True)
    if tree.body and _is_a_value(last := tree.body[-1]):
        line = source.removeprefix(b"\xef\xbb\xbf").splitlines()[last.end_lineno - 1]
        is_quiet = line[last.end_col_offset :].lstrip().startswith(b";")
        call = f"__notebook__.show_last(0, {_names_called(last.value)!r}, {is_quiet})"
        showing: Any = compile("\n" * (last.lineno - 1) + call, script, "eval", _ONLY_AST)
        showing.body.args[0], last.value = last.value, showing.body
        notebook.watch_for_output()
    return compile(tree, script, "exec", dont_inherit=True)


def _is_a_value(statement: Any) -> bool:
    if type(statement).__name__ != "Expr":
        return False
    names = _names_called(statement.value)
    return _ACTIONS.isdisjoint((*names[-1:], ".".join(names)))


def _names_called(node: Any) -> tuple[str, ...]:
    """`axes[0].set_xlim(0, 1)` gives `axes` and `set_xlim`. Anything but a call gives none."""
    names: list[str] = []
    node = getattr(node, "func", None)
    while hasattr(node, "_fields"):
        names += filter(None, [getattr(node, "attr", None) or getattr(node, "id", None)])
        node = getattr(node, "func", None) or getattr(node, "value", None)
    return tuple(reversed(names))
