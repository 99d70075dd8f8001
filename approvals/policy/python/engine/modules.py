"""Follows imports, into libraries and into the workspace."""

import ast
import posixpath

from approvals.policy.common.inspection import Inspection
from approvals.policy.findings import Category
from approvals.policy.patterns import quote
from approvals.policy.python.engine import attributes, names
from approvals.policy.python.engine.parsing import parse
from approvals.policy.python.model.kinds import Named
from approvals.policy.python.model.scopes import Module, Program, Scope
from approvals.policy.python.model.sets import join
from approvals.policy.python.model.values import UNKNOWN, Values, one
from sandbox.bootstrap import WORKSPACE
from sandbox.supervisor.hooks import IRREPLACEABLE


def execute_import(scope: Scope, node: ast.Import) -> None:
    for alias in node.names:
        root = alias.name.partition(".")[0]
        found = _import(scope, alias.name)
        if alias.asname is None and "." in alias.name:
            found = _from_workspace(scope, root) or one(Named(root, is_module=True))
        scope.bind(alias.asname or root, found)


def execute_import_from(scope: Scope, node: ast.ImportFrom) -> None:
    name = node.module or ""
    if node.level:
        folder = posixpath.join(scope.file, *[".."] * node.level)
        found = _load_under(scope.program, posixpath.normpath(folder), name)
        if found is None:
            message = "Imports a module that could not be found in the workspace."
            scope.flag(Category.UNRECOGNISED, message)
        parents = one(found) if found else UNKNOWN
    else:
        parents = _from_workspace(scope, name) or one(Named(_library_name(name)))
    for alias in node.names:
        members = [_import_member(scope, parent, alias.name) for parent in parents]
        if alias.name != "*":
            scope.bind(alias.asname or alias.name, join(members))


def _import_member(scope: Scope, parent: object, name: str) -> Values:
    if name != "*":
        if isinstance(parent, Named):
            return attributes.named(scope, names.member(parent.name, name), "Imports")
        if isinstance(parent, Module) and _may_be_submodule(parent, name):
            _load_under(scope.program, parent.path, name)
        return attributes.attribute(scope, one(parent), name)
    scope.program.report.spend(len(scope.names) + len(scope.program.starred))
    if isinstance(parent, Module):
        scope.program.report.spend(len(parent.scope.names))
        for member, values in list(parent.scope.names.items()):
            scope.bind(member, join([values, scope.names.get(member, values)]))
    elif isinstance(parent, Named) and attributes.named(scope, parent.name, "Imports") != UNKNOWN:
        scope.program.starred.append(parent.name)
        # Which names it brings is not known, so it may have replaced any of the existing ones.
        for member, values in list(scope.names.items()):
            if not member.startswith("_") and not any(isinstance(v, Named) for v in values):
                scope.bind(member, values | {Named(f"{parent.name}.{member}")})
        if not names.is_open(parent.name):
            message = f"Imports everything from {quote(parent.name)}, so its uses are hard to see."
            scope.flag(Category.UNRECOGNISED, message)
    return UNKNOWN


def _may_be_submodule(parent: Module, name: str) -> bool:
    values, path = parent.scope.names.get(name), f"{parent.path}/{name}"
    return values is None or any(isinstance(v, Module) and v.path == path for v in values)


def _import(scope: Scope, name: str) -> Values:
    if found := _from_workspace(scope, name):
        return found
    values = attributes.named(scope, _library_name(name), "Imports")
    return frozenset(Named(v.name, is_module=True) if isinstance(v, Named) else v for v in values)


def _library_name(dotted: str) -> str:
    name, *rest = dotted.split(".", names.MAX_NAME_LENGTH)
    for part in rest:
        name = names.member(name, part)
    return name


def _from_workspace(scope: Scope, name: str) -> Values:
    program = scope.program
    root = name.partition(".")[0]
    folders, inventory = program.search_path, program.inspection.surroundings.inventory
    program.report.note(program.inspection.lack_of_module(root))
    is_assumed = root in names.INSTALLED or root in program.inspection.extra_modules
    if root in inventory.modules if inventory else is_assumed:
        # As in the sandbox, only the user's own file takes a library's place.
        folders = [folder for folder in folders if _is_upload(program, folder, root)]
    found = (_load_under(program, folder, name) for folder in folders)
    return frozenset(module for module in found if module)


def _is_upload(program: Program, folder: str, name: str) -> bool:
    files = _files_for(posixpath.join(folder, name))
    return name not in IRREPLACEABLE and any(map(program.inspection.is_upload, files))


def _load_under(program: Program, folder: str, dotted: str) -> Module | None:
    """Import each package on the way down, as Python does."""
    folder = "" if folder == "." else folder
    if not dotted:
        return _load(program, folder) if folder else None
    module = program.modules.get(folder)
    for part in dotted.split("."):
        folder = posixpath.join(folder, part)
        parent, module = module, _load(program, folder)
        if module is None:
            return None
        if parent is not None:
            parent.scope.names.setdefault(part, one(module))
    return module


def _load(program: Program, path: str) -> Module | None:
    if module := program.modules.get(path):
        _check_unwritten(program, module)
    else:
        module = _read_module(program, path)
    if module and program.importing:
        program.importing[-1].imports.append(module)
    return module


def _check_unwritten(program: Program, module: Module) -> None:
    """The import that was read may never have run, and then this one loads the files afresh."""
    waiting, seen = [module], {module}
    for each in waiting:
        program.report.spend(1 + len(each.imports))
        for file in sorted(_files_for(each.path), key=each.scope.file.__ne__):
            if not program.inspection.check_unwritten(file):
                return
        waiting.extend(other for other in dict.fromkeys(each.imports) if other not in seen)
        seen.update(each.imports)


def _files_for(path: str) -> list[str]:
    return [f"{path}/__init__.py", f"{path}.py"]


def _read_module(program: Program, path: str) -> Module | None:
    inspection = program.inspection
    file = next(filter(inspection.has_file, _files_for(path)), None)
    if file is None and not inspection.has_folder(path):
        return None
    module = program.modules[path] = Module(path, new_scope(program, file or path))
    if file and (tree := parse_file(inspection, file)):
        program.importing.append(module)
        try:
            with program.report.inside(program.report.origin_of(file)):
                program.interpreter.execute(module.scope, tree.body)
        finally:
            program.importing.pop()
    return module


def parse_file(inspection: Inspection, path: str) -> ast.Module | None:
    report = inspection.report
    code = inspection.source(path)
    if code is None:
        return None
    inspection.note_read_as_python(path)
    with report.inside(report.origin_of(path)):
        try:
            return parse(report, code)
        except SyntaxError as error:
            report.line = error.lineno or 1
            report.flag(Category.UNRECOGNISED, "Is not valid Python.", runs_unread=True)
            return None


def new_scope(program: Program, file: str) -> Scope:
    return Scope(program, file=file, names={"__file__": one(f"{WORKSPACE}/{file}")})
