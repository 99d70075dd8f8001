"""Names the risks in a command line that is already flagged as a whole.

A team that denies `install` expects that to cover `os.system("pip install …")`.
"""

import re

from approvals.policy.files import Files
from approvals.policy.globs import Glob
from approvals.policy.patterns import from_glob, quote
from approvals.policy.report import Report
from approvals.policy.shell import destructive_commands
from approvals.policy.shell.command_tables import RISKS

_SEPARATOR = re.compile(r"[;&|\n(`]")
# Words that come before the real command: wrappers, their options, and settings.
_LEAD_IN = re.compile(r"sudo|nohup|env|(ba|da)?sh|python[\d.]*|-\w+|\w+=.*")
# A word that every shell reads alike: quoted whole, or with nothing to expand but a glob.
_WORD = r"""'[^']*+'|"[^"$`\\]*+"|[\w./*?=+,:-]++"""
_PLAIN_COMMAND = re.compile(rf" *+(?:(?:{_WORD})(?: ++|\Z))++")


def flag_program(report: Report, name: str) -> bool:
    """Whether the program is a listed risk."""
    if risk := RISKS.get(re.sub(r"(?<=pip)[\d.]+$", "", name)):
        report.flag(risk[0], f"Runs {quote(name)}, which {risk[1]}.")
    return risk is not None


def name_victims(files: Files, text: str) -> bool:
    """Flags a lone command such as `rm old.csv` by its files. False for any other text."""
    name, _, rest = text.strip().partition(" ")
    if name not in destructive_commands.NAMES or not _PLAIN_COMMAND.fullmatch(text):
        return False
    files.report.spend(len(text) // 4)
    words = []
    for word in re.findall(_WORD, rest):
        if word[0] in "'\"":
            words.append(word[1:-1])
        else:
            words.append(from_glob(word))
            files.note_origin(words[-1], Glob(word))
    destructive_commands.judge(files, name, [frozenset({word}) for word in words])
    return True


def check_command_text(report: Report, text: str) -> None:
    report.spend(len(text) // 4)
    for command in _SEPARATOR.split(text):
        for word in command.split():
            name = word.strip("'\"")
            if not _LEAD_IN.fullmatch(name) and not _LEAD_IN.fullmatch(name.rpartition("/")[2]):
                flag_program(report, name.rpartition("/")[2])
                break
