"""Judges IPython's `!` and `%` lines, other than those that time some Python."""

import re

from approvals.policy.command_lines.risks import check_command_text, name_victims
from approvals.policy.common.files import Access
from approvals.policy.common.inspection import Inspection
from approvals.policy.findings import Category
from approvals.policy.patterns import literal, quote
from approvals.policy.shell.script import read_shell
from sandbox.magics import CAPTURED_SHELL, HELP, SHELL, Escape

_HARMLESS = {("matplotlib", "inline"), ("matplotlib", ""), ("pwd", ""), ("who", ""), ("whos", "")}
_SHELLS = {"system", "sx", "sc", "script", "sh", "bash", "alias"}
_RISKS = {
    **dict.fromkeys(_SHELLS, (Category.PROCESS, "starts other programs")),
    **dict.fromkeys(("env", "set_env"), (Category.ENVIRONMENT, "reads or sets the environment")),
    **dict.fromkeys(("conda", "mamba", "uv"), (Category.INSTALL, "installs packages")),
    **dict.fromkeys(("rm", "rmdir", "mv"), (Category.DESTRUCTIVE, "removes files")),
}
_WRITE = re.compile(r"(-a\s+)?(\w[\w./-]*)")
# IPython fills these in from Python's variables. Anything else between braces is evaluated.
_VARIABLE = re.compile(r"\{[^\W\d]\w*(\.[^\W_]\w*)?\}|\$\w+(?![\w.])")


def runs_shell(escape: Escape) -> bool:
    is_script = escape.name in ("sh", "bash") and escape.body is not None and not escape.arguments
    return is_script or escape.name in (SHELL, CAPTURED_SHELL)


def saves_script(escape: Escape) -> bool:
    is_whole = escape.name == "writefile" and escape.body is not None
    return is_whole and bool(re.fullmatch(r"\w[\w/-]*\.py", escape.arguments))


def is_harmless(escape: Escape) -> bool:
    is_listed = (escape.name, escape.arguments) in _HARMLESS and escape.body is None
    return is_listed or (escape.name == HELP and "._" not in escape.arguments)


def read_command(inspection: Inspection, escape: Escape, line: int) -> None:
    """It runs in a process of its own, so whatever it does leaves the kernel as it was."""
    report, folders = inspection.report, inspection.files.folders
    if escape.body is None and re.search(r"[{$]", escape.arguments):
        report.flag(Category.PROCESS, "Runs a shell command that is put together at run time.")
        check_command_text(report, literal(escape.arguments))
        return
    report.spend(line // 20)
    padding = "\n" * ((escape.body_line or line) - 1)
    read_shell(inspection, padding + (escape.body or escape.arguments), arguments=[])
    inspection.forget_documents()
    inspection.files.folders = folders


def check_reach(inspection: Inspection, escape: Escape) -> None:
    """Flags an escape that may do anything at all to the kernel."""
    report = inspection.report
    if runs_shell(escape):
        if re.search(r"\{|\$\w+\.", _VARIABLE.sub("", escape.arguments)):
            report.flag(Category.DYNAMIC_CODE, "Has Python in a shell command, which IPython runs.")
    elif escape.name == "writefile" and (written := _WRITE.fullmatch(escape.arguments)):
        inspection.files.touch(written[2], Access.APPEND if written[1] else Access.WRITE)
    elif not is_harmless(escape):
        magic = quote(escape.name if escape.name == HELP else f"%{escape.name}")
        report.flag(
            Category.DYNAMIC_CODE, f"Uses {magic}, which can run code or change the kernel."
        )
        command = literal(f"{escape.name} {escape.arguments}")
        if (risk := _RISKS.get(escape.name)) and not name_victims(inspection.files, command):
            report.flag(risk[0], f"Uses {magic}, which {risk[1]}.")
        if escape.name in _SHELLS:
            check_command_text(report, literal(f"{escape.arguments} {escape.body or ''}"))
