"""IPython's shell, made to run just the text that was read, and to print as a script does."""

from __future__ import annotations

import builtins
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ipykernel.displayhook import ZMQShellDisplayHook
from ipykernel.zmqshell import ZMQDisplayPublisher, ZMQInteractiveShell
from IPython.utils.text import SList
from traitlets import Type

from sandbox.supervisor.jupyter.inside.displays import Displays


class _Results(ZMQShellDisplayHook):
    def __call__(self, result: object = None) -> None:
        """Keeps no `_` or `Out`, through which a value would get past the policy unseen."""
        if result is not None and not self.quiet():
            self.shell.displays.show(self.compute_format_data(result)[0])


class _Publisher(ZMQDisplayPublisher):
    def publish(self, data: dict[str, Any], *_: object, **__: object) -> None:
        self.shell.displays.show(data)


class Shell(ZMQInteractiveShell):
    displayhook_class = Type(_Results)
    display_pub_class = Type(_Publisher)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._workspace = os.getcwd()  # noqa: PTH109
        self._after_the_cell: list[Callable[[], None]] = []
        notebook = vars(builtins)["__notebook__"]
        notebook.join(self, SList, self._after_the_cell.append)
        self.displays = Displays(notebook.pictures)
        self._pid = os.getpid()
        # Each leads to the shell, and so to running text as code.
        del self.user_ns["exit"], self.user_ns["quit"]
        self.builtin_trap.auto_builtins.clear()
        self.display_formatter.ipython_display_formatter.for_type_by_name(
            "matplotlib.figure", "Figure", lambda figure: figure.show()
        )
        self.events.register("pre_execute", self._leave_a_removed_folder)
        self.events.register("post_execute", self._finish_cell)

    def transform_cell(self, raw_cell: str) -> str:
        """The console has translated `!` and `%` lines. IPython would run `rm -rf` as a command."""
        return raw_cell.removesuffix("\n") + "\n"

    def init_environment(self) -> None:
        """It would set variables that ask programs for colour."""

    def init_hooks(self) -> None:
        super().init_hooks()
        self.set_hook("show_in_pager", _page, 0)

    def enable_matplotlib(self, gui: str | None = None) -> tuple[str, str]:
        """Figures are always shown."""
        return "inline", "agg"

    def system(self, cmd: str) -> None:
        command = ["bash", "-c", self.var_expand(cmd, depth=1)]
        self.user_ns["_exit_code"] = subprocess.call(command)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        command = ["bash", "-c", self.var_expand(cmd, depth=depth + 1)]
        ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        text = ran.stdout.decode(errors="replace")
        return SList(text.splitlines()) if split else text

    def _tee(self, channel: str) -> AbstractContextManager[None]:
        """It would keep all that was ever printed in memory."""
        return nullcontext()

    def _showtraceback(self, etype: type, evalue: BaseException, stb: list[str]) -> None:
        if not isinstance(evalue, SystemExit):
            print(self.InteractiveTB.stb2text(stb).rstrip(), file=sys.stderr)
        elif not isinstance(evalue.code, (int, type(None))):
            print(evalue.code, file=sys.stderr)

    def _leave_a_removed_folder(self) -> None:
        """The folder that a cell moved into is gone if that cell's changes were not kept."""
        try:
            os.getcwd()  # noqa: PTH109
        except FileNotFoundError:
            os.chdir(self._workspace)

    def _finish_cell(self) -> None:
        if os.getpid() != self._pid:
            os._exit(0)  # a fork that ran off the cell's end
        self.displays.show_figures()
        while self._after_the_cell:
            self._after_the_cell.pop()()


def _page(shell: Shell, data: dict[str, Any] | str, *_: object, **__: object) -> None:
    shell.displays.show(data if isinstance(data, dict) else {"text/plain": data})
