"""The rules for `__notebook__`, whose methods IPython's `!` and `%` lines are translated into.

They are here, and not among the libraries, because they lead to the shell's reader.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from approvals.policy.command_lines.risks import check_command_text, name_victims
from approvals.policy.common.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE, UNUSED, is_known, quote
from approvals.policy.python.engine import file_calls, registry
from approvals.policy.python.model.kinds import Named, Sealed
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import collection
from approvals.policy.python.model.texts import concatenate, text_of, texts_of
from approvals.policy.python.model.values import NONE, UNKNOWN, Call, Values, one
from approvals.policy.shell.script import read_shell
from sandbox.magics import NOTEBOOK
from sandbox.supervisor.hooks.notebook import RUN_THEIR_BODY

_HARMLESS = {"pwd", "who", "whos"}
_SHELLS = {"system", "sx", "sc", "script", "sh", "bash", "alias"}
_RISKS = {
    **dict.fromkeys(_SHELLS, (Category.PROCESS, "starts other programs")),
    **dict.fromkeys(("env", "set_env"), (Category.ENVIRONMENT, "reads or sets the environment")),
}
# A value that can only add words to a command. Text is not always followed to the letter.
_WORDS = re.compile(rf"[\w./,:=+%@*? {UNUSED}-]*")
# Variables that Python or IPython sets, and analysis does not follow.
_PRESET = re.compile(r"_.*|In|Out|open|get_ipython|exit|quit")


@dataclass
class Setting:
    """Where a program's escapes run."""

    is_kernel: bool = False
    # A command has a process of its own, so whatever it does leaves a kernel as it was.
    is_in_command: bool = False


class _AsWritten(str):
    """`$name` or `{name}`, left for the shell."""


def _only(values: Values) -> str:
    return text_of(*values) if len(values) == 1 else OPAQUE


def _joined(call: Call) -> Values:
    """The arguments are a line's own text and what Python fills in, by turns."""
    return concatenate(
        [
            frozenset(map(_filling, part)) if index % 2 else one(_only(part))
            for index, part in enumerate(call.positional)
        ]
    )


def _filling(value: object) -> str:
    text = text_of(value)
    is_plain = isinstance(value, _AsWritten) or _WORDS.fullmatch(text)
    return text.replace(UNUSED, "unused") if is_plain else text + OPAQUE


def _shell(scope: Scope, call: Call) -> Values:
    program, setting = scope.program, scope.program.state(Setting)
    report, folders = program.report, program.files.folders
    line, setting.is_in_command = report.line, True
    try:
        for command in sorted(map(text_of, _joined(call))):
            report.spend(line // 20 + len(command) // 10)
            if is_known(command):
                read_shell(program.inspection, "\n" * (line - 1) + command, arguments=[])
                program.inspection.forget_documents()
            else:
                message = "Runs a shell command that is put together at run time."
                report.flag(Category.PROCESS, message)
                check_command_text(report, command)
            report.line, program.files.folders = line, folders
    finally:
        setting.is_in_command = False
    return NONE


def _shell_output(scope: Scope, call: Call) -> Values:
    _shell(scope, call)
    return collection(one(OPAQUE)) | {OPAQUE}


def _if_defined(scope: Scope, call: Call) -> Values:
    name, as_written = _only(call.get(0)), one(_AsWritten(_only(call.get(2))))
    is_absent = scope.lookup(name) is None and not scope.program.starred
    if is_absent and is_known(name) and not _PRESET.fullmatch(name):
        return as_written
    return as_written | texts_of(scope.invoke(call.get(1), Call()))


def _write_file(scope: Scope, call: Call) -> Values:
    file_calls.touch(scope, call.get(0), Access.APPEND if call.get(1) == {"a"} else Access.WRITE)
    return NONE


def _timed(scope: Scope, call: Call) -> Values:
    scope.escape(call.get(0))
    return call.get(1)


def _magic(scope: Scope, call: Call) -> Values:
    name, arguments = _only(call.get(0)), _only(call.get(1))
    # A script obeys none, but for those that run their body.
    has_options = bool(arguments) and is_known(arguments)
    runs_body = name in RUN_THEIR_BODY and bool(call.get(2)) and not has_options
    is_obeyed = runs_body or scope.program.state(Setting).is_kernel
    is_help = name == "pinfo" and re.fullmatch(r"\w+(\.[^\W_]\w*)*", arguments)
    if is_known(name) and (not is_obeyed or is_help or (name in _HARMLESS and not arguments)):
        return one(OPAQUE)
    report, magic = scope.program.report, quote("?" if name == "pinfo" else f"%{name}")
    report.flag(Category.DYNAMIC_CODE, f"Uses {magic}, which can run code or change the kernel.")
    if (risk := _RISKS.get(name)) and not name_victims(scope.program.files, f"{name} {arguments}"):
        report.flag(risk[0], f"Uses {magic}, which {risk[1]}.")
    if name in _SHELLS:
        check_command_text(report, " ".join(map(text_of, (arguments, *call.get(2)))))
    return one(OPAQUE)


_METHODS: dict[str, Callable[[Scope, Call], Values]] = {
    "shell": _shell,
    "shell_script": _shell,
    "shell_output": _shell_output,
    "if_defined": _if_defined,
    "change_folder": lambda scope, call: scope.invoke(
        one(Named("os.chdir")), Call([_joined(call)])
    ),
    "write_file": _write_file,
    "line_magic": _magic,
    "cell_magic": _magic,
    "timed": _timed,
    **dict.fromkeys(("stopwatch", "time_the_rest"), lambda scope, call: UNKNOWN),
}


@registry.OBJECTS.on("notebook")
def _call_method(scope: Scope, receiver: object, name: str, call: Call) -> Values:
    scope.program.checks += 1
    if call.starred or call.keywords or call.double_starred:  # no translation has these
        scope.flag(Category.DYNAMIC_CODE, registry.INTERNALS.sentence("Uses", NOTEBOOK))
        return scope.escape_arguments(call)
    return _METHODS[name](scope, call)


# No code can spell this name.
registry.IMPLIED.add(NOTEBOOK, "builtins.%")
registry.CONSTANTS.add("builtins.%", Sealed("the notebook", frozenset(_METHODS), "notebook"))
