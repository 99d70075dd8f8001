"""Which of the workspace's files a person is shown, and so allows to run, with some code."""

import hashlib
import posixpath
from collections.abc import Iterable, Sequence

from approvals.policy import dead_ends
from approvals.policy.common.inspection import Inspection
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Analysis, Category, Finding, Reach
from approvals.policy.patterns import paths_typed_in
from sandbox.blocks import Block
from sandbox.manifest import Entry, Manifest, Owner

# Code with such a finding can load a file without naming it. A pickle names its own modules.
_LOAD_UNSEEN = {Category.DYNAMIC_CODE, Category.PROCESS, Category.DESERIALISATION}
_SCRIPT_SUFFIXES = (
    *(".sh", ".bash", ".zsh", ".mk", ".awk", ".sed", ".jq", ".pl", ".rb", ".php", ".lua", ".r"),
    *(".js", ".mjs", ".cjs", ".ipy", ".ipynb", ".pth", ".pyc", ".pyw", ".pyz", ".so"),
)
_DATA_SUFFIXES = tuple(expand(".{csv,tsv,json,xlsx,parquet,db,zip,png,jpg,pdf}"))
_SCRIPT_NAMES = {"makefile", "gnumakefile", ".bashrc", ".bash_profile", ".profile"}


def conclude(
    inspection: Inspection,
    blocks: Sequence[Block],
    vouched_for: frozenset[str],
    syntax_error: str | None,
    *,
    is_cell: bool = False,
) -> Analysis:
    """`vouched_for` are the modules that may load with nobody asked."""
    report = inspection.report
    for waiting in inspection.files.unless_written.values():
        for finding in waiting:
            report.add(finding)
    findings, dead_end = dead_ends.settle(inspection, blocks, report.findings(), is_cell=is_cell)
    modules, files = inspection.modules | vouched_for, set(inspection.loaded)
    if is_unsure(findings):
        saved = (block.code for block in blocks if block.filename is not None)
        modules |= {hashlib.sha256(code.encode(errors="replace")).hexdigest() for code in saved}
        modules |= inspection.spelt_out
        modules |= {entry.sha256 for entry in inspection.existing.select(_may_be_python)}
        files |= {entry.sha256 for entry in inspection.existing.select(is_script)}
        files |= _named(inspection.existing, blocks)
        for top, hashes in inspection.datasets.items():
            is_named = any(posixpath.basename(top) in block.code for block in blocks)
            if is_named or top in inspection.datasets_run:
                modules.update(hashes[path] for path in hashes if path.endswith(".py"))
                files.update(hashes.values())
    read = Reach(vouched_for, vouched_for | inspection.loaded)
    shown = Reach(frozenset(modules), frozenset(modules | files))
    return Analysis(findings, read, shown, syntax_error, tuple(report.lacks), dead_end)


def is_unsure(findings: Iterable[Finding]) -> bool:
    """Whether the code may run files that analysis did not read."""
    return any(finding.runs_unread or finding.category in _LOAD_UNSEEN for finding in findings)


def _named(existing: Manifest, blocks: Sequence[Block]) -> set[str]:
    """Code can be kept under any name, such as `notes.txt`. The user's own data is no suspect."""
    typed = paths_typed_in("\n".join(block.code for block in blocks))
    names = {posixpath.basename(path) for path in typed}
    return {
        entry.sha256
        for entry in existing.find(_name_of, names)
        if entry.owner is Owner.SESSION or not entry.path.lower().endswith(_DATA_SUFFIXES)
    }


def _name_of(entry: Entry) -> str:
    return posixpath.basename(entry.path)


def _may_be_python(entry: Entry) -> bool:
    is_program = entry.executable and not posixpath.splitext(entry.path)[1]
    return is_program or entry.path.endswith(".py")


def is_script(entry: Entry) -> bool:
    name = posixpath.basename(entry.path).lower()
    return name.endswith(_SCRIPT_SUFFIXES) or name in _SCRIPT_NAMES
