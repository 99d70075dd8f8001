"""Fails when Python changes a private part that the fork servers lean on.

Each check of the interpreter runs in the sandbox's image, since that is the Python that they get.
"""

import ast
import re
import signal
import sys
from pathlib import Path

import pytest

import sandbox
from tests.sandbox.driver import python, text

# Documented, in spite of their names.
PUBLIC = {"__future__", "os._exit", "sys._getframe", "sys._xoptions"}

# The interpreter calls this only once it has taken its modules apart.
ABORT_AT_A_FULL_EXIT = "import ctypes; ctypes.pythonapi.Py_AtExit(ctypes.pythonapi.abort)\n"
ABORTED = 128 + signal.SIGABRT

FACTS = {
    "files": """
        import _io, io
        names = "FileIO BufferedReader BufferedWriter BufferedRandom TextIOWrapper BytesIO StringIO"
        assert all(getattr(_io, name) is getattr(io, name) for name in names.split())
        assert hasattr(_io.TextIOWrapper, "__del__")
    """,
    "weak-references": """
        import _weakref, abc, weakref
        assert _weakref.ref is weakref.ref
        class Known(abc.ABC): pass
        Known.register(thing := type("Thing", (), {}))
        kept = weakref.WeakSet([thing]), weakref.WeakKeyDictionary({thing: 1})
        callbacks = [each.__callback__ for each in weakref.getweakrefs(thing) if each.__callback__]
        assert {each.__module__ for each in callbacks} == {None, "weakref", "_weakrefset"}
    """,
    "frozen-objects": """
        import gc
        witness = []
        assert any(each is witness for each in gc.get_objects())
        gc.freeze()
        assert not any(each is witness for each in gc.get_objects())
    """,
    "native-modules": """
        from importlib.util import find_spec
        import sqlite3
        assert sqlite3.connect.__module__ == "_sqlite3"
        origin = find_spec("_sqlite3").origin
        assert origin == "built-in" or "/lib-dynload/" in origin
    """,
    "signals": """
        import _signal, signal
        assert _signal.default_int_handler is signal.getsignal(_signal.SIGINT)
        assert _signal.SIG_DFL == signal.SIG_DFL
    """,
    "sockets": """
        import _socket, socket
        assert issubclass(socket.socket, _socket.socket)
        assert {type(each) for each in _socket.socketpair()} == {_socket.socket}
    """,
    "loaders": """
        from importlib import _bootstrap_external, machinery, util
        assert _bootstrap_external.MAGIC_NUMBER == util.MAGIC_NUMBER
        assert _bootstrap_external.SourcelessFileLoader is machinery.SourcelessFileLoader
        assert type(__loader__) is machinery.SourceFileLoader and __file__.endswith(".py")
    """,
    "thread-id": """
        import threading
        threading.main_thread()._native_id = 7
        assert threading.main_thread().native_id == 7
    """,
    "starting-time": """
        import logging
        assert isinstance(logging._startTime, float)
        logging._startTime -= 1000
        assert logging.makeLogRecord({}).relativeCreated >= 1000 * 1000
    """,
}


def private_names_in(file):
    """Private modules and attributes of the standard library, and its C interface."""
    nodes = list(ast.walk(ast.parse(file.read_text())))
    used = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            used |= {f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Attribute):
            used.add(re.sub(r"\(.*\)", "()", ast.unparse(node)))
    return {
        name
        for name in used
        if (parts := name.split("."))[0] in sys.stdlib_module_names
        and not {parts[0], ".".join(parts[:2])} & PUBLIC
        and any(part == "pythonapi" or (part[:1] == "_" and part[-2:] != "__") for part in parts)
    }


def test_one_module_leans_on_private_parts_and_one_on_the_socket_modules_c_half():
    root = Path(sandbox.__file__).parent
    found = {str(file.relative_to(root)): private_names_in(file) for file in root.rglob("*.py")}

    assert found.pop("supervisor/forked/cpython.py")
    assert {name.split(".")[0] for name in found.pop("supervisor/forked/wire.py")} == {"_socket"}
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize("check", FACTS.values(), ids=FACTS)
def test_a_private_part_is_as_the_fork_servers_expect(box, check):
    outcome = box.run(python(check))

    assert (outcome.exit_code, text(outcome)) == (0, "")


@pytest.mark.parametrize("imports", ["", "import pandas\n"])
def test_a_block_that_leaves_nothing_to_do_exits_quickly(box, imports):
    assert box.run(python(imports + ABORT_AT_A_FULL_EXIT)).exit_code == 0


@pytest.mark.parametrize("rest", ["file = open('notes', 'w')", "exit(0)", "1 / 0"])
def test_any_other_block_ends_by_the_interpreters_own_way(box, rest):
    assert box.run(python(ABORT_AT_A_FULL_EXIT + rest)).exit_code == ABORTED
