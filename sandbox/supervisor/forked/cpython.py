"""What a fork needs of CPython's private parts, to pass for a fresh interpreter and to end quickly.

tests/sandbox/test_cpython.py fails when Python changes one of them.
"""

from __future__ import annotations

import _io
import _signal  # type: ignore[import-not-found]
import _weakref
import atexit
import ctypes
import gc
import marshal
import os
import sys
import time
from importlib import _bootstrap_external, machinery
from types import CodeType, GeneratorType

from sandbox.supervisor.forked.process import libc

# ruff: noqa: PTH108, PTH120, PTH123 (pathlib is slow to import)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Native code may do anything at its end, out of the collector's sight. These do nothing.
_INERT_PACKAGES = ("numpy", "pandas", "matplotlib", "PIL", "contourpy", "kiwisolver")
_ACTIVE_STANDARD_MODULES = ("_sqlite3", "_dbm", "_gdbm", "_curses", "_tkinter")
_FILES = (_io.FileIO, _io.BufferedReader, _io.BufferedWriter, _io.BufferedRandom, _io.TextIOWrapper)
# The callbacks with which containers and caches forget a dead object.
_BOOKKEEPING = ("weakref", "_weakrefset", "_abc", "_thread", "importlib", "_frozen_importlib")

_armed: list[QuickExit] = []


def handle_interrupts(handles: bool) -> None:
    _signal.signal(_signal.SIGINT, _signal.default_int_handler if handles else _signal.SIG_DFL)


def save_compiled(code: CodeType, target: str) -> None:
    """The interpreter has settled on a path, but compiled code can name any source."""
    with open(target, "xb") as file:
        file.write(_bootstrap_external.MAGIC_NUMBER + bytes(12) + marshal.dumps(code))


def pose_as(script: str, compiled: str) -> None:
    """The interpreter's last step before the code is to make `__main__` a loader, so act there."""
    main = vars(sys.modules["__main__"])
    file = main.pop("__file__", script)
    # The interpreter would ask each path hook whether this is a package, and then note the same.
    sys.path_importer_cache[compiled] = None

    def last_step(name: str, _: str) -> machinery.SourceFileLoader:
        vars(_bootstrap_external)["SourcelessFileLoader"] = machinery.SourcelessFileLoader
        os.unlink(compiled)
        main["__file__"] = file
        is_in_kit = os.path.dirname(script) == os.path.dirname(os.path.dirname(compiled))
        sys.path[0] = os.path.dirname(script if is_in_kit else os.path.realpath(script))
        return machinery.SourceFileLoader(name, script)

    vars(_bootstrap_external)["SourcelessFileLoader"] = last_step


def forget_the_server() -> None:
    """These modules noted its thread and its starting time when they were imported."""
    threading: Any = sys.modules.get("threading")
    if threading:
        threading.main_thread()._native_id = threading.get_native_id()
    logging: Any = sys.modules.get("logging")
    if logging:
        logging._startTime = time.time_ns() if sys.version_info >= (3, 13) else time.time()


class QuickExit:
    """Ends a forked interpreter without taking its modules apart, if no one could tell.

    With pandas loaded, that work takes longer than most blocks. This runs after the threads have
    been joined and after every other exit handler. If any object still has something to do when it
    is destroyed, the interpreter ends in full.
    """

    def __init__(self) -> None:
        self._loaded = set(sys.modules)
        self._main = vars(sys.modules["__main__"])
        self._streams = (sys.stdout, sys.stderr)
        # What exists now is the server's. Only newer objects are looked at.
        gc.freeze()

    def arm(self) -> None:
        self._witness: list[None] = []
        _armed.append(self)

    def end(self) -> None:
        if self._has_new_native_code() or self._has_unfinished_objects():
            gc.unfreeze()
        elif self._ran_to_its_end() and self._flush():
            libc.fflush(None)
            os._exit(0)
        else:
            # Only the interpreter knows the status. Leave it nothing to destroy on its way there.
            kept = (dict(sys.modules), dict(vars(sys)))
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
            for name in kept[0].keys() & self._loaded - {"sys", "builtins", "__main__"}:
                del sys.modules[name]
            gc.freeze()

    def _ran_to_its_end(self) -> bool:
        # The interpreter removes these two names after a script, unless SystemExit cut it short.
        # Later versions may remove them either way.
        returned = "__loader__" in self._main and not {"__file__", "__cached__"} & self._main.keys()
        return returned and sys.version_info < (3, 12) and not hasattr(sys, "last_value")

    def _flush(self) -> bool:
        if (sys.stdout, sys.stderr) != self._streams:
            return False
        try:
            for stream in self._streams:
                stream.flush()
        except (OSError, ValueError):
            return False
        return True

    def _has_new_native_code(self) -> bool:
        for name in sys.modules.keys() - self._loaded:
            if name in _ACTIVE_STANDARD_MODULES:
                return True
            file = str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
            is_foreign = file.endswith(".so") and "/lib-dynload/" not in file
            if is_foreign and name.partition(".")[0] not in _INERT_PACKAGES:
                return True
        return False

    def _has_unfinished_objects(self) -> bool:
        objects = gc.get_objects()
        # Code that calls `gc.freeze` hides its objects, and the witness with them.
        if not any(each is self._witness for each in objects):
            return True
        kinds = {
            kind
            for kind in set(map(type, objects))
            if hasattr(kind, "__del__") or issubclass(kind, (_weakref.ref, ctypes.CDLL))
        }
        return not all(_is_finished(each) for each in objects if type(each) in kinds)


def _is_finished(thing: Any) -> bool:
    kind = type(thing)
    if kind in _FILES:
        # matplotlib never closes its fonts.
        return bool(thing.closed or (thing.mode == "rb" and str(thing.name).endswith(".ttf")))
    if kind is GeneratorType:
        return thing.gi_frame is None
    if issubclass(kind, _weakref.ref):
        callback = thing.__callback__
        home = getattr(callback, "__module__", None) or "_abc"
        return callback is None or home.partition(".")[0] in _BOOKKEEPING + _INERT_PACKAGES
    return kind in (_io.BytesIO, _io.StringIO)


@atexit.register  # before any other handler, so that it runs after them
def _end() -> None:
    try:
        if _armed:
            # Kept any longer, it would hold the code's globals until their files cannot flush.
            _armed.pop().end()
    except Exception:  # noqa: BLE001 (code may have left anything in any state)
        gc.unfreeze()
