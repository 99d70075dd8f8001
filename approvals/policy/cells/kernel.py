"""What analysis knows of a kernel: one Python program, to which each cell adds."""

import ast
import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from approvals.policy.cells.escapes import Setting
from approvals.policy.cells.report import CellFiles, CellReport, Flagged
from approvals.policy.cells.top_level import read_statements, translation_of
from approvals.policy.common.inspection import Inspection
from approvals.policy.findings import Category, Surroundings, Workspace
from approvals.policy.patterns import quote
from approvals.policy.python import reader
from approvals.policy.python.engine import functions, statements
from approvals.policy.python.engine.parsing import parse
from approvals.policy.python.model.kinds import Doubt, FilePath, Instance, Items, Named, Table
from approvals.policy.python.model.scopes import Function, Scope
from approvals.policy.python.model.values import Values
from approvals.policy.shell.script import read_shell
from sandbox.blocks import Block, Language
from sandbox.magics import Translation

_Names = dict[str, Values]
_TOP = frozenset({"."})


class Kernel:
    def __init__(self, report: CellReport, surroundings: Surroundings) -> None:
        self.inspection = Inspection(report, None, surroundings)
        # The first earlier cell after which any name may mean anything, and why.
        self.lost_track: tuple[int, Category] | None = None
        self._report = report
        self._program = reader.start(self.inspection, {""}, [])
        self._program.has_doubts = True
        self._setting = self._program.state(Setting)
        self._setting.is_kernel = True
        self.scope = Scope(self._program, file="cell")
        # Of the files that this cell saves.
        self._hashes: dict[str, str] = {}
        self._imported: dict[str, tuple[str, str | None]] = {}  # each module's file, and its hash
        self._changed: set[str] = set()
        self._doubted: set[str] = set()  # modules that only a function with a finding imports
        self._is_in_python = False
        self._doubts: set[Category] = set()
        self._has_finding = False
        report.on_flag = self._note

    @property
    def importable(self) -> frozenset[str]:
        """The modules that this cell's reading found, and earlier ones that had no finding."""
        held = (self._imported.get(path) for path in self._program.modules)
        return frozenset(self.inspection.modules - self._doubted).union(
            each[1] for each in held if each and each[1]
        )

    def begin_cell(self, workspace: Workspace | None) -> None:
        earlier, self._doubted = self.inspection, set()
        self.inspection = Inspection(self._report, workspace, earlier.surroundings)
        self.inspection.files = CellFiles(self._report, workspace, earlier.files)
        self._program.inspection, self._program.files = self.inspection, self.inspection.files
        self._hashes = {}

    def read(self, block: Block) -> None:
        inspection, files = self.inspection, self.inspection.files
        inspection.check_text(block.code)
        self._report.line = 1
        with self._python():
            is_python = block.language is Language.PYTHON
            cell = translation_of(inspection, block.code) if is_python else None
        # Only the kernel keeps its folder. Blocks are saved, and shells start, at the top.
        folders, files.folders = files.folders, _TOP
        try:
            path = self._save(block, cell.python if cell else block.code)
            if cell is None:
                read_shell(inspection, block.code, arguments=[])
                inspection.forget_documents()
                if path is not None:
                    inspection.check_unwritten(path)
        finally:
            files.folders = folders
        if cell:
            self._forget_changed_modules()
            self._read_cell(cell)

    def read_the_rest(self) -> None:
        """Each such function is read again after each cell, with the names as they then stand."""
        unread = [function for function in self._program.functions if not function.was_read]
        modules, hashes = dict(self._program.modules), set(self.inspection.modules)
        self._has_finding = False
        with self._report.leftovers(), self._python():
            functions.read_the_rest(self._program)
        self._program.modules = modules  # a function that never ran has imported nothing
        if self._has_finding:  # it may be an earlier cell's, which is not reported again
            self._doubted = self.inspection.modules - hashes
        for function in unread:
            function.was_read = False

    def lose_track(self, cell: int, category: Category) -> None:
        self.lost_track = self.lost_track or (cell, category)

    def _save(self, block: Block, code: str) -> str | None:
        if block.filename is None:
            return None
        self._report.line = block.code[: block.code.index("#")].count("\n") + 1
        return self._save_as(block.filename, code)

    def _save_as(self, filename: str, code: str) -> str | None:
        if path := self.inspection.save_block(filename, code):
            self._hashes[path] = hashlib.sha256(code.encode()).hexdigest()
        return path

    def _read_cell(self, cell: Translation) -> None:
        tree = parse(self._report, cell.python, may_await=True)
        if cell.escapes:
            read_statements(self.scope, tree.body, self._read_statement, self._save_as)
        else:
            for statement in tree.body:
                self._read_statement(statement)

    def _read_statement(self, statement: ast.stmt) -> None:
        names, modules = self.scope.names, self._program.modules
        before, known = dict(names), set(modules)
        self._report.spend(len(before) // 50)
        self._doubts.clear()
        self._has_finding = False
        with self._python():
            statements.execute_all(self.scope, [statement])
            self._report.line = statement.lineno
            for path in modules.keys() - known:
                self._note_import(path)
        if self._has_finding:
            for path in modules.keys() - known:
                del modules[path]  # so that it is read, and flagged, when it is next imported
        if self._doubts and (cell := -self._report.origin.block) > 0:
            _mark_doubts(names, before, statement, self._doubts, cell)
            if "*" in _changed_by(statement):  # it may have set any name
                self.lose_track(cell, min(self._doubts))

    def _note_import(self, path: str) -> None:
        file = self._program.modules[path].scope.file
        self._imported[path] = (file, self._hash_of(file))
        if path in self._changed:
            message = f"Imports {quote(file)}, of which the kernel may hold an older version."
            self._report.flag(Category.UNRECOGNISED, message)

    def _hash_of(self, path: str) -> str | None:
        entry = self.inspection.existing.get(path)
        return self._hashes.get(path) or (entry and entry.sha256) or None

    def _forget_changed_modules(self) -> None:
        for path, (file, sha256) in self._imported.items():
            if sha256 != self._hash_of(file):
                self._changed.add(path)
                self._program.modules.pop(path, None)
        for path in self._program.modules.keys() - self._imported.keys():
            del self._program.modules[path]  # only a function that never ran imports it

    def _note(self, flagged: Flagged) -> None:
        category, cell = flagged.finding.category, -flagged.finding.block
        if not self._is_in_python or self._setting.is_in_command:
            return
        self._has_finding = True
        if not flagged.is_about_a_path and category is not Category.HIDDEN_TEXT:
            self._doubts.add(category)
        is_dynamic = category is Category.DYNAMIC_CODE and not flagged.is_about_a_path
        if cell > 0 and (is_dynamic or any(map(_is_called_unseen, self._program.stack))):
            self.lose_track(cell, category)

    @contextmanager
    def _python(self) -> Iterator[None]:
        self._is_in_python = True
        try:
            yield
        finally:
            self._is_in_python = False
            self._program.stack.clear()


def _is_called_unseen(function: Function) -> bool:
    """Printing, displaying or dropping an object calls such methods."""
    name = getattr(function.node, "name", "")
    is_special = name.startswith("_") and name.endswith("_") and name != "__init__"
    return function.owner is not None and (is_special or bool(function.owner.bases))


def _mark_doubts(
    names: _Names, before: _Names, statement: ast.stmt, found: Collection[Category], cell: int
) -> None:
    """Mark each name that the statement set, and each holder that it may have filled."""
    # Analysis stops following a value at its finding, so a later cell could use it unseen.
    changed = set(_changed_by(statement))
    mentioned = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    holders = {
        value
        for name in mentioned & names.keys()
        for value in names[name]
        if isinstance(value, Items | Table | Instance) and name.isidentifier()
    }
    for name, values in names.items():
        is_touched = name in changed or values is not before.get(name) or values & holders
        if is_touched and name.isidentifier() and not _is_followed(values):
            known = {value.category for value in values if isinstance(value, Doubt)}
            message = f"Uses {quote(name)}, which code with a finding touched in cell {cell}."
            names[name] = values | {Doubt(message, category=c) for c in found if c not in known}


def _is_followed(values: Values) -> bool:
    return all(isinstance(value, Named | FilePath | str | int | None) for value in values)


def _changed_by(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield from _root_of(node.func)
        elif isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
            yield from _root_of(node)


def _root_of(node: ast.expr) -> Iterator[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id
