"""Names the risks in a command line that is already flagged as a whole.

A team that denies `install` expects that to cover `os.system("pip install …")`.
"""

import re

from approvals.policy.patterns import quote
from approvals.policy.report import Report
from approvals.policy.shell.command_tables import RISKS

_SEPARATOR = re.compile(r"[;&|\n(`]")
# Words that come before the real command: wrappers, their options, and settings.
_LEAD_IN = re.compile(r"sudo|nohup|env|(ba|da)?sh|python[\d.]*|-\w+|\w+=.*")


def flag_program(report: Report, name: str) -> bool:
    """Whether the program is a listed risk."""
    if risk := RISKS.get(re.sub(r"(?<=pip)[\d.]+$", "", name)):
        report.flag(risk[0], f"Runs {quote(name)}, which {risk[1]}.")
    return risk is not None


def check_command_text(report: Report, text: str) -> None:
    report.spend(len(text) // 4)
    for command in _SEPARATOR.split(text):
        for word in command.split():
            name = word.strip("'\"")
            if not _LEAD_IN.fullmatch(name) and not _LEAD_IN.fullmatch(name.rpartition("/")[2]):
                flag_program(report, name.rpartition("/")[2])
                break
