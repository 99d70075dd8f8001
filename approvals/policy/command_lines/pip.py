"""The sandbox's `pip`, which installs nothing. It succeeds if all that is asked for is there."""

import re
from collections.abc import Sequence

from approvals.policy.command_lines import risks
from approvals.policy.common.inspection import Inspection
from approvals.policy.findings import Lack, Missing
from sandbox.supervisor.pip_stand_in import unmet

_PIP_OPTION = re.compile(
    r"-[qUv]+|--(quiet|upgrade|user|no-cache-dir|no-input|no-deps|force-reinstall"
    r"|disable-pip-version-check|break-system-packages|no-warn-script-location)"
)
_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?([<>=!~]=?[\w.*]+,?)*", re.ASCII)
# As a shell reads it too, so with no character that it would expand.
_STARTS_AN_INSTALL = re.compile(r"(?:pip3?|(?:/usr/bin/)?python3? -m pip) (install(?: [\w.=-]+)+)")


def plain_install(words: Sequence[str]) -> list[str] | None:
    """The arguments of `pip`, if the words are nothing but a simple install."""
    found = _STARTS_AN_INSTALL.fullmatch(" ".join(words))
    return found[1].split() if found else None


def check_pip(inspection: Inspection, name: str, words: Sequence[str]) -> None:
    line = " ".join(words)
    if re.fullmatch(
        r"list( -v| --format[= ]\w+)*|freeze|check|--version|-V|show( \w[\w.-]*)+", line
    ):
        return
    around = inspection.surroundings
    texts = (word.replace(" ", "") for word in words)
    command, *wanted = [text for text in texts if not _PIP_OPTION.fullmatch(text)] or [""]
    lacks = [Lack(Missing.INSTALLER, name)]
    if command == "install" and wanted and all(map(_REQUIREMENT.fullmatch, wanted)):
        lacks = [Lack(Missing.PACKAGE, each) for each in unmet(wanted, around.packages)]
    for lack in lacks:
        is_certain = around.inventory is not None and command == "install"
        with inspection.report.for_want_of(lack if is_certain else None):
            risks.flag_program(inspection.report, name)
