"""Whether the image has a command, and whether an install could change anything."""

import re

from approvals.policy.command_lines import risks
from approvals.policy.command_lines.options import Word, merge
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Lack, Missing
from approvals.policy.shell.state import Shell
from sandbox.supervisor.pip_stand_in import unmet

_PIP_OPTION = re.compile(
    r"-[qUv]+|--(quiet|upgrade|user|no-cache-dir|no-input|no-deps|force-reinstall"
    r"|disable-pip-version-check|break-system-packages|no-warn-script-location)"
)
_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?([<>=!~]=?[\w.*]+,?)*", re.ASCII)
# They write to the root file system, which is read-only.
_NEED_ROOT = expand("apt apt-get apk yum dnf")
_BUILT_IN = expand(
    """alias bg bind break builtin caller cd command compgen complete compopt continue coproc
    declare dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs
    kill let local logout mapfile popd printf pushd pwd read readarray readonly return set shift
    shopt source suspend test time times trap true type typeset ulimit umask unalias unset wait"""
)


def lack_of(shell: Shell, name: str, words: list[Word]) -> Lack | None:
    inventory = shell.inspection.surroundings.inventory
    if not inventory or name in _BUILT_IN or not re.fullmatch(r"\w[\w.+-]*", name):
        return None
    if name in _NEED_ROOT and {"install", "update"} & merge(words[:3]):
        return Lack(Missing.INSTALLER, name)
    return None if name in inventory.commands else Lack(Missing.COMMAND, name)


def check_pip(shell: Shell, name: str, words: list[str]) -> None:
    """The sandbox's `pip` installs nothing. It succeeds if all that is asked for is there."""
    line = " ".join(words)
    if re.fullmatch(
        r"list( -v| --format[= ]\w+)*|freeze|check|--version|-V|show( \w[\w.-]*)+", line
    ):
        return
    around = shell.inspection.surroundings
    texts = (word.replace(" ", "") for word in words)
    command, *wanted = [text for text in texts if not _PIP_OPTION.fullmatch(text)] or [""]
    lacks = [Lack(Missing.INSTALLER, name)]
    if command == "install" and wanted and all(map(_REQUIREMENT.fullmatch, wanted)):
        lacks = [Lack(Missing.PACKAGE, each) for each in unmet(wanted, around.packages)]
    for lack in lacks:
        is_certain = around.inventory is not None and command == "install"
        with shell.report.for_want_of(lack if is_certain else None):
            risks.flag_program(shell.report, name)
