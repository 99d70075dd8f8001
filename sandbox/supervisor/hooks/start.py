"""Prepares an interpreter for the code that it is about to run."""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import PathFinder
from zipimport import zipimporter

from sandbox.supervisor.hooks import libraries
from sandbox.supervisor.hooks.imports import ImportRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install(
    workspace: str,
    kit: str,
    writable: list[str],
    importable: list[str] | None,
    clashes: list[str],
    threads: int,
) -> None:
    # The interpreter imports this name next, and must not find it in the workspace.
    sys.modules.setdefault("usercustomize", type(sys)("usercustomize"))
    is_block = os.environ.get("PYTHONPATH") == f"{kit}/python"
    notebook, source = _OnFirstUse(workspace), sys.argv[0]
    if is_compiled := is_block and source == f"{kit}/python/block.pyc":
        from sandbox.supervisor.hooks import block

        compiled, source = source, sys.argv[2]
        block.compile_for_the_interpreter(notebook, *sys.argv)
    if is_block:
        del os.environ["PYTHONPATH"]
    elif sys.stdout:
        # Keeps the two streams in order, and what was printed before a kill.
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    sys.dont_write_bytecode = True
    # A ctime here is only the moment of the copy, and cannot be set. `getctime` reads this too.
    status: Any = os.stat_result
    status.st_ctime, status.st_ctime_ns = status.st_mtime, status.st_mtime_ns
    _show_only_its_cpus(threads)

    vars(builtins).update(__notebook__=notebook, display=notebook.display)
    patches = libraries.patches(notebook)
    script = sys.argv[0]
    if is_block and script.startswith(f"{kit}/"):
        # Code looks for its data beside `__file__`, but a spawned worker needs the real script.
        main = vars(sys.modules["__main__"])
        main.update(__file__=workspace + script[len(kit) :], __cached__=None)
        patches["multiprocessing.spawn"] = lambda spawn: _send_workers_to(source, spawn)

    rules = ImportRules(kit, writable, patches)
    rules.renew(importable, clashes)
    if not is_block:
        rules.check_script(script)
    _set_path(kit, writable, [workspace] * is_block)
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])
    sys.path_hooks[:] = [rules.finder_for, *(h for h in sys.path_hooks if h is not zipimporter)]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), rules)
    if is_compiled:
        block.pose_as_the_script(compiled)


def _set_path(kit: str, writable: list[str], more: list[str]) -> None:
    hold_hooks = (kit, os.environ.get("HOME", kit) + "/.local/")
    sys.path[:] = [entry for entry in sys.path if not entry.startswith(hold_hooks)] + more
    for entry in list(sys.path_importer_cache):
        # Listing the libraries' folders again would cost a fork more than its start.
        if not entry.startswith(tuple(sys.path)) or entry.startswith(tuple(writable)):
            del sys.path_importer_cache[entry]


def _show_only_its_cpus(threads: int) -> None:
    """Pools are sized by the host's cores, past the limits. Real affinity would crowd one core."""
    # DuckDB reads the second, for want of the cgroup's files.
    for variable in ("OMP_NUM_THREADS", "SLURM_CPUS_ON_NODE"):
        if variable not in os.environ:
            os.putenv(variable, str(threads))
    allowed = os.sched_getaffinity
    count = min(threads, len(allowed(0)))
    vars(os).update(
        cpu_count=lambda: count, sched_getaffinity=lambda pid: {*sorted(allowed(pid))[:count]}
    )


def _send_workers_to(script: str, spawn: Any) -> None:
    prepare = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: prepare(name) | {"init_main_from_path": script}


class _OnFirstUse:
    """Stands for the `Notebook`, which most code never needs."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._notebook: Any = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._notebook is None:
            from sandbox.supervisor.hooks.notebook import Notebook

            self._notebook = Notebook(self._workspace)
        return getattr(self._notebook, name)

    def display(self, *values: object, **_: object) -> None:
        for value in values:
            self.show(value)
