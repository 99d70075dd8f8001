"""Reads a request's blocks and reports what a reviewer should look at."""

import logging
from collections.abc import Callable, Collection, Sequence
from functools import partial
from traceback import format_exception_only

from approvals.errors import Unavailable
from approvals.policy import collector
from approvals.policy.findings import Analysis, Category, Workspace
from approvals.policy.inspection import MAX_SOURCE_BYTES, Inspection
from approvals.policy.python.modules import read_python
from approvals.policy.python.parsing import parse
from approvals.policy.reach import conclude
from approvals.policy.report import Origin, Report, TooComplex
from approvals.policy.shell.script import read_shell
from sandbox.blocks import Block, Language

# A step is about one expression read. Each character of code adds one, so time stays linear.
BASE_STEPS = 150_000

logger = logging.getLogger(__name__)


def analyse(
    blocks: Sequence[Block], workspace: Workspace | None, *, extra_modules: Collection[str] = ()
) -> Analysis:
    """Whatever cannot be read is an `unrecognised` finding. It raises only `Unavailable`."""
    size = sum(len(block.code) for block in blocks)
    report = Report(steps=BASE_STEPS + size)
    inspection = Inspection(report, workspace, extra_modules)
    if size > MAX_SOURCE_BYTES:
        _give_up(report, "Is too large to analyse.")
        return conclude(inspection, blocks, frozenset(), None)

    syntax_error = None
    for index, block in enumerate(blocks):
        report.origin, report.line = Origin(index), 1
        error = attempt(report, block, partial(_read, inspection, block))
        syntax_error = syntax_error or error
    return conclude(inspection, blocks, frozenset(inspection.modules), syntax_error)


def attempt(report: Report, block: Block, read: Callable[[], None]) -> str | None:
    """Turns any failure into a finding. Gives Python's report, if the block does not compile."""
    try:
        with collector.paused():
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


def _give_up(report: Report, message: str) -> None:
    report.flag(Category.UNRECOGNISED, message, runs_unread=True)


def _read(inspection: Inspection, block: Block) -> None:
    inspection.check_text(block.code)
    inspection.report.line = 1
    inspection.files.folders = frozenset({"."})
    path = None
    if block.filename is not None:
        inspection.report.line = block.code[: block.code.index("#")].count("\n") + 1
        path = inspection.save_block(block.filename, block.code)
    if block.language is Language.PYTHON:
        if path is not None:
            inspection.note_read_as_python(path)
        read_python(
            inspection, parse(inspection.report, block.code), path, arguments=[], is_block=True
        )
    else:
        read_shell(inspection, block.code, arguments=[])
        inspection.forget_documents()
        if path is not None:
            inspection.check_unwritten(path)


def _python_report(error: SyntaxError, block: Block) -> str:
    lines = block.code.split("\n")
    if error.text is None and 0 < (error.lineno or 0) <= len(lines):
        error.text = lines[(error.lineno or 1) - 1]
    if error.text is not None and len(error.text) > 500:
        error.text = None
    return "".join(format_exception_only(error)).rstrip()
