"""`__notebook__`, which `sandbox/magics.py` turns IPython's `!` and `%` lines into calls of.

The policy judges each method that the translation uses, in `approvals/policy/cells/escapes.py`.
"""

from __future__ import annotations

import os
import sys
import time

from sandbox.supervisor.hooks import values
from sandbox.supervisor.hooks.pictures import Pictures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

TIMERS = ("time", "timeit")
# In a script, these cell magics run their Python once.
RUN_THEIR_BODY = (*TIMERS, "capture")
# These set up a notebook's screen or its kernel, so a script loses nothing without them.
NEEDLESS = frozenset(
    {
        *("config", "load_ext", "reload_ext", "autoreload", "aimport", "reset", "autosave"),
        *("xmode", "colors", "gui", "pprint", "precision", "tensorflow_version", "clear"),
    }
)


class Lines(list[str]):
    """A command's output, with IPython's names for it as one text."""

    n = nlstr = property(lambda self: "\n".join(self))
    s = spstr = property(lambda self: " ".join(self))


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def __enter__(self) -> None:
        """It is running already."""

    def __exit__(self, *_: object) -> None:
        self.report()

    def report(self) -> None:
        print(f"CPU time: {time.process_time() - self._cpu:.3g} s", file=sys.stderr)
        print(f"Wall time: {time.perf_counter() - self._wall:.3g} s", file=sys.stderr)


class Notebook:
    stopwatch = Stopwatch

    def __init__(self, workspace: str) -> None:
        self.pictures = Pictures(workspace)
        self._unused_output: Any = None
        self._lines: Callable[[list[str]], list[str]] = Lines
        self._at_the_end: Callable[[Callable[[], None]], object] = _at_exit

    def join(self, kernel: Any, lines: Any, after_the_cell: Any) -> None:
        """In a Jupyter kernel, IPython itself runs the magics."""
        vars(self).update(line_magic=kernel.run_line_magic, cell_magic=kernel.run_cell_magic)
        self._lines, self._at_the_end = lines, after_the_cell

    def show(self, value: object) -> None:
        values.show(value, self.pictures)

    def watch_for_output(self) -> None:
        """Only the first `print` pays for this. A warning is no output, nor is a command's."""
        self._unused_output = sys.stdout
        for stream in (sys.stdout, sys.stdout.buffer):
            self._watch(stream)

    def _watch(self, stream: Any) -> None:
        def first_write(data: object) -> object:
            self._unused_output = None
            if vars(stream).get("write") is first_write:
                del vars(stream)["write"]
            return type(stream).write(stream, data)

        vars(stream)["write"] = first_write

    def show_last(self, value: object, names_called: tuple[str, ...], is_quiet: bool) -> None:
        if value is None:
            return
        caller = sys._getframe(1)
        first, last = (names_called[0], names_called[-1]) if names_called else ("", "")
        receiver = caller.f_globals.get(first)
        is_wanted = not is_quiet and self._unused_output is sys.stdout
        try:
            if is_wanted and not values.is_noise(value, receiver, last):
                values.show(value, self.pictures, even_its_name=not names_called)
            elif values.has_drawn(value, receiver, last):
                sys.modules["matplotlib.pyplot"].show()
        except Exception:  # noqa: BLE001 (the code did not ask for this, so must not fail by it)
            return

    def shell(self, *parts: str) -> None:
        caller = sys._getframe(1)
        caller.f_globals["_exit_code"] = _run("".join(parts)).returncode

    def shell_output(self, *parts: str) -> list[str]:
        from subprocess import PIPE, STDOUT

        output = _run("".join(parts), stdout=PIPE, stderr=STDOUT).stdout
        return self._lines(output.decode(errors="replace").splitlines())

    def shell_script(self, script: str) -> None:
        if status := _run(script).returncode:
            sys.exit(status if status > 0 else 128 - status)

    def if_defined(self, name: str, filled: Callable[[], str], as_written: str) -> str:
        """`$name` and `{name}` are the shell's own, unless Python has such a variable."""
        caller = sys._getframe(1)
        return filled() if name in caller.f_globals else as_written

    def change_folder(self, *parts: str) -> None:
        os.chdir("".join(parts))
        print(os.getcwd())  # noqa: PTH109

    def write_file(self, path: str, mode: str, text: str) -> None:
        with open(path, mode, encoding="utf-8") as file:  # noqa: PTH123
            file.write(text)
        print(f"Wrote {path}")

    def time_the_rest(self) -> None:
        self._at_the_end(Stopwatch().report)

    def timed(self, stopwatch: Stopwatch, value: object) -> object:
        stopwatch.report()
        return value

    def line_magic(self, name: str, arguments: str) -> None:
        if name not in NEEDLESS:
            print(f"Skipped `%{name}`: this is a script, not IPython. Use Python.", file=sys.stderr)

    def cell_magic(self, name: str, arguments: str, body: str) -> None:
        if name not in RUN_THEIR_BODY or arguments:
            sys.exit(f"`%%{name}` cannot work: this is a script, not IPython. Use Python.")
        caller = sys._getframe(1)
        source, stopwatch = "\n" * (caller.f_lineno - 1) + body, Stopwatch()
        code = compile(source, caller.f_code.co_filename, "exec", dont_inherit=True)
        exec(code, caller.f_globals, caller.f_locals)
        if name in TIMERS:
            stopwatch.report()


def _run(command: str, **streams: Any) -> Any:
    import shutil
    import subprocess

    sys.stdout.flush()
    shell = shutil.which("bash") or "/bin/sh"
    return subprocess.run(["bash", "-c", command], executable=shell, check=False, **streams)


def _at_exit(action: Callable[[], None]) -> None:
    import atexit

    atexit.register(action)
