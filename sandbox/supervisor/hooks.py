"""Loaded by each Python that a run starts, before the code: the import rules, and `plt.show()`.

It is on the path of every run, so it imports only what the interpreter has loaded already.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from zipimport import zipimporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


def install(
    workspace: str, kit: str, writable: list[str], importable: list[str] | None, threads: int
) -> None:
    # The interpreter imports this name next, and must not find it in the workspace.
    sys.modules.setdefault("usercustomize", type(sys)("usercustomize"))
    is_block = os.environ.get("PYTHONPATH") == f"{kit}/python"
    if is_block:
        del os.environ["PYTHONPATH"]
    elif sys.stdout:
        # Keeps the two streams in order, and what was printed before a kill.
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if "OMP_NUM_THREADS" not in os.environ:
        # Maths libraries start a thread for each of the host's cores, past the process limit.
        os.putenv("OMP_NUM_THREADS", str(threads))
    sys.dont_write_bytecode = True

    patches: dict[str, Callable[[Any], None]] = {"matplotlib.pyplot": Pictures(workspace).patch}
    script = sys.argv[0]
    if is_block and script.startswith(f"{kit}/"):
        # Code looks for its data beside `__file__`, but a spawned worker needs the real script.
        main = vars(sys.modules["__main__"])
        main.update(__file__=workspace + script[len(kit) :], __cached__=None)
        patches["multiprocessing.spawn"] = lambda spawn: _send_workers_to(script, spawn)

    rules = ImportRules(kit, writable, importable, patches)
    sys.path[:] = [entry for entry in sys.path if not _holds_hooks(entry, kit)]
    if is_block:
        sys.path.append(workspace)
    for entry in list(sys.path_importer_cache):
        # Listing the libraries' folders again would cost a fork more than its start.
        if not entry.startswith(tuple(sys.path)) or entry.startswith(tuple(writable)):
            del sys.path_importer_cache[entry]
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])
    sys.path_hooks[:] = [rules.finder_for, *(h for h in sys.path_hooks if h is not zipimporter)]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), rules)


def _holds_hooks(entry: str, kit: str) -> bool:
    return entry.startswith((kit, os.environ.get("HOME", kit) + "/.local/"))


class ImportRules:
    """Writable places come last on the path, and yield only source that may be imported."""

    def __init__(
        self,
        kit: str,
        writable: list[str],
        importable: list[str] | None,
        patches: dict[str, Callable[[Any], None]],
    ) -> None:
        self._writable = tuple(f"{folder}/" for folder in writable)
        self._kit = kit
        self.importable = importable
        self._patches = patches
        self._sorted_path: list[str] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if sys.path != self._sorted_path:
            # The interpreter puts the script's folder first only after the hooks have loaded.
            entries = [entry for entry in sys.path if entry != self._kit]
            sys.path[:] = self._sorted_path = sorted(entries, key=self._is_writable)
        if name == "pip" and sys.argv[:1] == ["-m"]:
            loader = SourceFileLoader(name, f"{self._kit}/bin/pip")
            return ModuleSpec(name, loader, origin=loader.path)
        if name not in self._patches:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                self._patches[name](module)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec

    def finder_for(self, entry: str) -> FileFinder | zipimporter:
        """An ImportError passes the entry on to the usual finder, which takes only folders."""
        if not self._is_writable(entry):
            return zipimporter(entry)
        if not os.path.isdir(entry):  # noqa: PTH112 (pathlib is slow to import)
            raise ImportError("Archives in writable places are not imported.")
        return FileFinder(entry, (self._loader, [".py"]))  # type: ignore[arg-type]

    def _is_writable(self, entry: object) -> bool:
        return f"{os.path.realpath(str(entry))}/".startswith(self._writable)

    def _loader(self, name: str, path: str) -> SourceOnlyLoader:
        loader = SourceOnlyLoader(name, path)
        loader.importable = self.importable
        return loader


class SourceOnlyLoader(SourceFileLoader):
    importable: list[str] | None = None

    def get_code(self, fullname: str | None) -> CodeType:
        """Compile the very bytes that were checked, and never look at cached bytecode."""
        import hashlib
        import io
        import tokenize

        source = self.get_data(self.path)
        if (
            self.importable is not None
            and hashlib.sha256(source).hexdigest() not in self.importable
        ):
            raise ImportError(
                f"{self.path} was not read when this run was approved, so it cannot be imported. "
                "Import it by name at the top of a new block.",
                name=fullname,
            )
        encoding = tokenize.detect_encoding(io.BytesIO(source).readline)[0]
        if source.decode(encoding) != source.decode("utf-8-sig"):
            raise ImportError(
                f"{self.path} declares {encoding}. Code must be UTF-8.", name=fullname
            )
        return compile(source, self.path, "exec", dont_inherit=True)


def _send_workers_to(script: str, spawn: Any) -> None:
    prepare = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: prepare(name) | {"init_main_from_path": script}


class Pictures:
    """Showing a figure saves it in the workspace, unless the code saves a picture of it itself."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._last_shown: Any = None

    def patch(self, pyplot: Any) -> None:
        from functools import wraps

        save_figure, save_current = pyplot.Figure.savefig, pyplot.savefig

        @wraps(pyplot.show)
        def show(*_: object, block: bool | None = None) -> None:
            for number in pyplot.get_fignums():
                self._last_shown = pyplot.figure(number)
                self._show(self._last_shown, save_figure)
            if block is not False:
                pyplot.close("all")  # as closing the windows would

        @wraps(save_figure)
        def save_and_note(figure: Any, fname: Any, *args: Any, **options: Any) -> None:
            save_figure(figure, fname, *args, **options)
            self._note_saved(figure, fname)

        @wraps(save_current)
        def save_current_or_shown(*args: Any, **options: Any) -> None:
            # After show() there is no current figure, and the file would be blank.
            shown = None if pyplot.get_fignums() else self._last_shown
            (shown.savefig if shown else save_current)(*args, **options)

        pyplot.show, pyplot.savefig = show, save_current_or_shown
        pyplot.Figure.savefig = save_and_note
        pyplot.Figure.show = lambda figure, warn=True: self._show(figure, save_figure)

    def _show(self, figure: Any, save: Callable[..., None]) -> None:
        from itertools import count
        from pathlib import Path

        if getattr(figure, "_mayrun_saved", False):
            return
        if not hasattr(figure, "_mayrun_picture"):
            names = (Path(self._workspace, f"figure-{number}.png") for number in count(1))
            figure._mayrun_picture = next(name for name in names if not os.path.lexists(name))
        save(figure, figure._mayrun_picture, bbox_inches="tight")

    def _note_saved(self, figure: Any, target: object) -> None:
        from pathlib import Path

        if not isinstance(target, (str, os.PathLike)):
            return
        path = Path(target).resolve()
        if path.is_relative_to(self._workspace) and path.suffix.lower() in ("", *_PICTURE_SUFFIXES):
            figure._mayrun_saved = True
            if (shown := getattr(figure, "_mayrun_picture", path)) != path:
                shown.unlink(missing_ok=True)
