"""Reads the earlier cells for what they left behind, then reports on the new one."""

import logging
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from approvals.errors import Unavailable
from approvals.policy import collector
from approvals.policy.analysis import BASE_STEPS, attempt
from approvals.policy.cells.kernel import Kernel
from approvals.policy.cells.report import CellReport
from approvals.policy.findings import Analysis, Category, EarlierCell, Finding, Workspace
from approvals.policy.inspection import MAX_SOURCE_BYTES
from approvals.policy.reach import conclude
from approvals.policy.report import Origin, TooComplex
from sandbox.blocks import Block

logger = logging.getLogger(__name__)


def analyse_cell(
    blocks: Sequence[Block],
    workspace: Workspace | None,
    earlier: Iterable[EarlierCell],
    *,
    extra_modules: Collection[str] = (),
) -> Analysis:
    report = CellReport()
    kernel = Kernel(report, extra_modules)
    with collector.paused():
        _read_earlier(kernel, report, earlier)

    report.begin_own_cell()
    if kernel.lost_track:
        cell, category = kernel.lost_track
        message = f"Follows cell {cell}, whose effect on the kernel analysis cannot tell."
        report.add(Finding(0, 1, category, message, runs_unread=True))
    report.steps_left = BASE_STEPS + _size(blocks)
    kernel.begin_cell(workspace)
    syntax_error = None
    for index, block in enumerate(blocks):
        report.origin, report.line = Origin(index), 1
        error = attempt(report, block, partial(kernel.read, block))
        syntax_error = syntax_error or error
    report.origin, report.line = Origin(0), 1
    attempt(report, blocks[0], kernel.read_the_rest)
    return conclude(kernel.inspection, blocks, kernel.importable, syntax_error)


def _read_earlier(kernel: Kernel, report: CellReport, earlier: Iterable[EarlierCell]) -> None:
    report.steps_left, room, number = BASE_STEPS, MAX_SOURCE_BYTES, 0
    try:
        for number, cell in enumerate(earlier, 1):
            room -= _size(cell.blocks)
            if room < 0 or not cell.blocks:
                raise TooComplex
            report.spend(len(cell.workspace.manifest.entries) // 10 - _size(cell.blocks))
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
