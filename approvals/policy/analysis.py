"""Reads a request's blocks and reports what a reviewer should look at."""

import ast
import gc
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from traceback import format_exception_only

from approvals.errors import Unavailable
from approvals.policy.cells.kernel import Kernel
from approvals.policy.cells.report import CellReport
from approvals.policy.cells.top_level import read_statements, translation_of
from approvals.policy.common.inspection import MAX_SOURCE_BYTES, Inspection
from approvals.policy.common.report import Origin, Report, TooComplex
from approvals.policy.findings import (
    Analysis,
    Category,
    EarlierCell,
    Finding,
    Surroundings,
    Workspace,
)
from approvals.policy.python.engine.parsing import parse
from approvals.policy.python.engine.statements import execute_all
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.reader import read_python
from approvals.policy.reach import conclude
from approvals.policy.shell.script import read_shell
from sandbox.blocks import Block, Language
from sandbox.magics import NOTEBOOK

# A step is about one expression read. Each character of code adds one, so time stays linear.
BASE_STEPS = 150_000

logger = logging.getLogger(__name__)
_PAUSE = threading.Lock()


def analyse(
    blocks: Sequence[Block], workspace: Workspace | None, surroundings: Surroundings | None = None
) -> Analysis:
    """Whatever cannot be read is an `unrecognised` finding. It raises only `Unavailable`."""
    size = _size(blocks)
    report = Report(steps=BASE_STEPS + size)
    inspection = Inspection(report, workspace, surroundings or Surroundings())
    if size > MAX_SOURCE_BYTES:
        _give_up(report, "Is too large to analyse.")
        return conclude(inspection, blocks, frozenset(), None)

    syntax_error = _read_all(report, blocks, partial(_read, inspection))
    return conclude(inspection, blocks, frozenset(inspection.modules), syntax_error)


def analyse_cell(
    blocks: Sequence[Block],
    workspace: Workspace | None,
    earlier: Iterable[EarlierCell],
    surroundings: Surroundings,
) -> Analysis:
    """Reads the earlier cells for what they left behind, then reports on the new one."""
    report = CellReport()
    kernel = Kernel(report, surroundings)
    with collector_paused():
        _read_earlier(kernel, report, earlier)

    report.begin_own_cell()
    if kernel.lost_track:
        cell, category = kernel.lost_track
        message = f"Follows cell {cell}, whose effect on the kernel analysis cannot tell."
        report.add(Finding(0, 1, category, message, runs_unread=True))
    report.steps_left = BASE_STEPS + _size(blocks)
    kernel.begin_cell(workspace)
    syntax_error = _read_all(report, blocks, kernel.read)
    report.origin, report.line = Origin(0), 1
    _attempt(report, blocks[0], kernel.read_the_rest)
    return conclude(kernel.inspection, blocks, kernel.importable, syntax_error, is_cell=True)


def _read_all(report: Report, blocks: Sequence[Block], read: Callable[[Block], None]) -> str | None:
    errors = []
    for index, block in enumerate(blocks):
        report.origin, report.line = Origin(index), 1
        errors.append(_attempt(report, block, partial(read, block)))
    return next(filter(None, errors), None)


def _attempt(report: Report, block: Block, read: Callable[[], None]) -> str | None:
    """Turns any failure into a finding. Gives Python's report, if the block does not compile."""
    try:
        with collector_paused():
            read()
    except SyntaxError as error:
        report.line = min(max(error.lineno or 1, 1), block.code.count("\n") + 1)
        report.flag(Category.UNRECOGNISED, "Is not valid Python.")
        return _python_report(error, block)
    except (TooComplex, RecursionError, MemoryError):
        _give_up(report, "Is too large, deep or odd to analyse.")
    except UnicodeError:
        _give_up(report, "Is not valid UTF-8 text.")
    except Unavailable:
        raise
    except Exception:
        logger.exception("The analyser failed, so the block counts as unrecognised.")
        _give_up(report, "Could not be analysed.")
    return None


@contextmanager
def collector_paused() -> Iterator[None]:
    """The garbage collector finds nothing in a growing tree, and doubles the time.

    One thread owns the pause, and the others go on without waiting. Counting threads in and out
    would let overlapping requests put collection off for ever.
    """
    if not gc.isenabled() or not _PAUSE.acquire(blocking=False):
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _PAUSE.release()


def _give_up(report: Report, message: str) -> None:
    report.flag(Category.UNRECOGNISED, message, runs_unread=True)


def _read(inspection: Inspection, block: Block) -> None:
    inspection.check_text(block.code)
    inspection.report.line = 1
    inspection.files.folders = frozenset({"."})
    cell = translation_of(inspection, block.code) if block.language is Language.PYTHON else None
    path = None
    if block.filename is not None:
        inspection.report.line = block.code[: block.code.index("#")].count("\n") + 1
        path = inspection.save_block(block.filename, cell.python if cell else block.code)
    if cell:
        if path is not None:
            inspection.note_read_as_python(path)
        tree = parse(inspection.report, cell.python)
        execute = _execute_with_escapes if cell.escapes else execute_all
        read_python(inspection, tree, path, arguments=[], is_block=True, execute=execute)
    else:
        read_shell(inspection, block.code, arguments=[])
        inspection.forget_documents()
        if path is not None:
            inspection.check_unwritten(path)


def _execute_with_escapes(scope: Scope, body: list[ast.stmt]) -> None:
    save = scope.program.inspection.save_block
    read_statements(scope, body, lambda statement: execute_all(scope, [statement]), save)


def _read_earlier(kernel: Kernel, report: CellReport, earlier: Iterable[EarlierCell]) -> None:
    report.steps_left, room, number = BASE_STEPS, MAX_SOURCE_BYTES, 0
    try:
        for number, cell in enumerate(earlier, 1):
            room -= _size(cell.blocks)
            if room < 0 or not cell.blocks:
                raise TooComplex
            report.spend(cell.workspace.manifest.count // 10 - _size(cell.blocks))
            kernel.begin_cell(cell.workspace)
            _read_one(kernel, report, number, cell)
        kernel.read_the_rest()
    except Unavailable:
        raise
    except Exception as error:
        if not isinstance(error, TooComplex | RecursionError | MemoryError | SyntaxError):
            logger.exception("The analyser failed on an earlier cell.")
        kernel.lose_track(max(number, 1), Category.UNRECOGNISED)
        kernel.scope.branches.clear()


def _read_one(kernel: Kernel, report: CellReport, number: int, cell: EarlierCell) -> None:
    if not cell.is_complete:
        # It may have stopped at any line, so each name keeps every value that it had.
        kernel.scope.open_branch()
    for block in cell.blocks:
        report.origin, report.line = Origin(-number), 1
        kernel.read(block)
    if not cell.is_complete:
        kernel.scope.close_branch()


def _size(blocks: Sequence[Block]) -> int:
    return sum(len(block.code) for block in blocks)


def _python_report(error: SyntaxError, block: Block) -> str:
    lines = block.code.split("\n")
    if NOTEBOOK in (error.text or ""):
        error.text = error.offset = None
    if error.text is None and 0 < (error.lineno or 0) <= len(lines):
        error.text = lines[(error.lineno or 1) - 1]
    if error.text is not None and len(error.text) > 500:
        error.text = None
    return "".join(format_exception_only(error)).rstrip()
