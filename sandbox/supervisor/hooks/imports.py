"""The import rules: from a writable place, Python loads only source that the approval covers."""

from __future__ import annotations

import builtins
import importlib
import os
import sys
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from zipimport import zipimporter

from sandbox.supervisor.hooks import IRREPLACEABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

# An upload that is named like a library loads under this prefix, so libraries keep the real one.
_UPLOADED = "_uploaded_"
_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "runpy")


class ImportRules:
    """Writable places come last on the path, and yield only source that may be imported.

    The exception is an upload that is named like a library, which the code's own imports get.
    """

    def __init__(
        self, kit: str, writable: list[str], patches: dict[str, Callable[[Any], None]]
    ) -> None:
        self._writable = tuple(f"{folder}/" for folder in writable)
        self._kit = kit
        self._patches = patches
        self._sorted_path: list[str] = []
        try:
            self._first_folder = os.getcwd()  # noqa: PTH109
        except OSError:  # it has been deleted
            self._first_folder = kit
        self.importable: list[str] | None = []
        self._clashes: dict[str, list[str]] = {}  # the uploads' paths, by their module's name
        self._is_diverting = False

    def renew(self, importable: list[str] | None, clashes: list[str]) -> None:
        """A Jupyter kernel does this for each cell."""
        self.importable, self._clashes = importable, {}
        for path in clashes:
            name = path.removesuffix("/__init__.py").removesuffix(".py").rpartition("/")[2]
            self._clashes.setdefault(name, []).append(path)
        if clashes and not self._is_diverting:
            self._is_diverting = True
            self._divert_imports()

    def allows(self, source: bytes) -> bool:
        import hashlib

        return self.importable is None or hashlib.sha256(source).hexdigest() in self.importable

    def check_script(self, script: str) -> None:
        """For `python script.py`, which the interpreter reads without asking any finder."""
        if self.importable is None or script.startswith(("-", f"{self._kit}/")):
            return
        if not os.path.isfile(script) or not self._is_writable(script):  # noqa: PTH113
            return
        if not self.allows(SourceFileLoader("__main__", script).get_data(script)):
            sys.stderr.write(
                f"{script} was not read when this run was approved, so it cannot be run. Save it "
                "first, then run it by name with `python` in a new shell block.\n"
            )
            sys.stderr.flush()
            os._exit(1)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if sys.path != self._sorted_path:
            # The interpreter puts the script's folder first only after the hooks have loaded.
            entries = [entry for entry in sys.path if entry != self._kit]
            sys.path[:] = self._sorted_path = sorted(entries, key=self._is_writable)
        if name == "pip" and sys.argv[:1] == ["-m"]:
            loader = SourceFileLoader(name, f"{self._kit}/bin/pip")
            return ModuleSpec(name, loader, origin=loader.path)
        if path is None and name.startswith(_UPLOADED):
            return self._find_upload(name.removeprefix(_UPLOADED))
        if sys.argv[:1] == ["-m"] and (upload := self._upload_named(name)) and not _importer():
            raise ImportError(f"{upload} is named like a library, so run it by its path, not -m.")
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
        return SourceOnlyFinder(entry, self)

    def is_own(self, frame: FrameType | None) -> bool:
        """Whether the frame runs the agent's or the user's code, and not a library's."""
        while frame is not None:
            file = frame.f_code.co_filename
            if not file.startswith("<"):
                # Native code and the supervisor name their sources in ways that are not paths.
                return file.startswith("/") and self._is_writable(file)
            if file.startswith("<frozen"):
                return False
            if frame.f_globals.get("__name__") == "__main__":
                return True
            frame = frame.f_back  # text given to `exec` belongs to whoever gave it
        return False

    def _is_writable(self, entry: object) -> bool:
        return f"{os.path.realpath(str(entry))}/".startswith(self._writable)

    def _divert_imports(self) -> None:
        """No finder is asked about a module that is loaded already, so this comes before them."""
        run_statement, import_module = builtins.__import__, importlib.import_module

        def diverted_statement(
            name: str,
            globals: Any = None,  # noqa: A002 (callers may pass these two by name)
            locals: Any = None,  # noqa: A002
            fromlist: Any = (),
            level: int = 0,
        ) -> Any:
            # Native code passes an empty list, with the globals of whichever code called it.
            is_native = fromlist == [] and globals is not None
            if not level and not is_native:
                name = self._name_for(name, sys._getframe(1))
            return run_statement(name, globals, locals, fromlist, level)

        def diverted_function(name: str, package: str | None = None) -> Any:
            return import_module(self._name_for(name, sys._getframe(1)), package)

        builtins.__import__, importlib.import_module = diverted_statement, diverted_function

    def _name_for(self, name: str, importer: FrameType) -> str:
        top = name.partition(".")[0]
        if not (upload := self._upload_named(top)) or not self.is_own(importer):
            return name
        if top in IRREPLACEABLE:
            raise ImportError(
                f"{upload} is named like Python's own `{top}`, which no file can replace. "
                "Rename the file, or leave it out of the upload.",
                name=top,
            )
        return _UPLOADED + name

    def _upload_named(self, name: str) -> str | None:
        """The first one on the path. As for the policy, a later `chdir` changes nothing."""
        for entry in sys.path if name in self._clashes else ():
            folder = os.path.realpath(entry or self._first_folder)
            for path in (f"{folder}/{name}/__init__.py", f"{folder}/{name}.py"):
                if path in self._clashes[name]:
                    return path
        return None

    def _find_upload(self, name: str) -> ModuleSpec | None:
        from importlib.util import spec_from_file_location

        if (path := self._upload_named(name)) is None:
            return None
        package = f"{path.removesuffix('.py')}/__init__.py"
        if os.path.lexists(package) or not os.path.lexists(path):
            raise ImportError(
                f"{path} is named like a library, and a run has removed it or put a package in "
                "its place. Put it back as it was, or give it another name.",
                name=name,
            )
        loader = SourceOnlyLoader(_UPLOADED + name, path, self)
        return spec_from_file_location(loader.name, path, loader=loader)


def _importer() -> FrameType | None:
    """The frame that asked for the module being found. None for `python -m`."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (
        frame.f_globals is globals()
        or str(frame.f_globals.get("__name__")).startswith(_IMPORT_MACHINERY)
    ):
        frame = frame.f_back
    return frame


class SourceOnlyFinder(FileFinder):
    def __init__(self, folder: str, rules: ImportRules) -> None:
        def loader(name: str, path: str) -> SourceOnlyLoader:
            return SourceOnlyLoader(name, path, rules)

        super().__init__(folder, (loader, [".py"]))  # type: ignore[arg-type]
        self._rules = rules

    def find_spec(self, fullname: str, target: Any = None) -> ModuleSpec | None:
        """To a library, a module that was not read is not there. The code itself is told why."""
        spec = super().find_spec(fullname, target)
        importer = spec and self._rules.importable is not None and _importer()
        if not spec or not importer or self._rules.is_own(importer):
            return spec
        if not isinstance(spec.loader, SourceOnlyLoader):
            return spec if self._holds_a_module(spec) else None
        return spec if self._rules.allows(spec.loader.get_data(spec.loader.path)) else None

    def _holds_a_module(self, folder: ModuleSpec) -> bool:
        """Any folder imports as an empty package, which a library would take for the real one."""
        from pathlib import Path

        places = folder.submodule_search_locations or ()
        files = (file for place in places for file in Path(place).rglob("*.py") if file.is_file())
        return any(self._rules.allows(file.read_bytes()) for file in files)


class SourceOnlyLoader(SourceFileLoader):
    def __init__(self, fullname: str, path: str, rules: ImportRules) -> None:
        super().__init__(fullname, path)
        self._rules = rules

    def get_code(self, fullname: str | None) -> CodeType:
        """Compile the very bytes that were checked, and never look at cached bytecode."""
        import io
        import tokenize

        source = self.get_data(self.path)
        if not self._rules.allows(source):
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
