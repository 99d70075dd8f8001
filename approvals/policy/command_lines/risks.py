"""Findings for the commands that are not ordinary, and the files that they would harm."""

import re

from approvals.policy.command_lines.options import Arguments, Word, merge, separate
from approvals.policy.command_lines.tables import RISKS, Usage
from approvals.policy.common.files import Files
from approvals.policy.common.harms import Deed
from approvals.policy.common.report import Report
from approvals.policy.common.wordlists import by_word
from approvals.policy.patterns import Glob, from_glob, quote

DESTRUCTIVE = by_word(
    {
        "rm rmdir unlink": (Deed.DELETE, Usage()),
        "mv": (Deed.MOVE, Usage(text="-t -S --target-directory --suffix")),
        "truncate": (Deed.TRUNCATE, Usage(text="-s -r --size --reference")),
        "shred": (Deed.OVERWRITE, Usage(text="-n -s --iterations --size --random-source")),
        "dd": (Deed.OVERWRITE, Usage()),
        "dos2unix": (Deed.CHANGE, Usage(text="-c -n --convmode --newfile")),
        "patch": (Deed.CHANGE, Usage(text="-p -i -o -d -r -F --input --output --directory")),
        "chmod": (Deed.SET_PERMISSIONS, Usage(text="--reference")),
        "chown chgrp": (Deed.SET_DETAILS, Usage(text="--reference --from")),
    }
)
_MODE_LIKE_AN_OPTION = re.compile(r"-[rwxXst]+")

_SEPARATOR = re.compile(r"[;&|\n(`]")
# Words that come before the real command: wrappers, their options, and settings.
_LEAD_IN = re.compile(r"sudo|nohup|env|(ba|da)?sh|python[\d.]*|-\w+|\w+=.*")
# A word that every shell reads alike: quoted whole, or with nothing to expand but a glob.
_WORD = r"""'[^']*+'|"[^"$`\\]*+"|[\w./*?=+,:-]++"""
_PLAIN_COMMAND = re.compile(rf" *+(?:(?:{_WORD})(?: ++|\Z))++")


def judge_destructive(files: Files, name: str, words: list[Word]) -> None:
    deed, usage = DESTRUCTIVE[name]
    given = separate(usage, words)
    if name == "mv":
        folders = given.values("-t --target-directory")
        sources = given.operands if folders else given.operands[:-1]
        targets = folders or merge(given.operands[-1:])
        files.move(merge(sources), targets, replaces=not given.has("-n --no-clobber"))
        return
    if name == "shred" and given.has("-u --remove"):
        deed = Deed.DELETE
    is_recursive = given.has("-r -R --recursive" if name == "rm" else "-R --recursive")
    files.destroy(_targets(name, given, words), deed, whole_folder=is_recursive)


def _targets(name: str, given: Arguments, words: list[Word]) -> Word:
    if name == "dd":
        return frozenset(text[3:] for text in merge(given.operands) if text.startswith("of="))
    if name in ("patch", "dos2unix") and given.has("-o -d -n --output --directory --newfile"):
        return frozenset()
    if name == "patch":
        return merge(given.operands[:1])
    if name in ("chmod", "chown", "chgrp"):
        has_mode = given.has("--reference") or any(
            map(_MODE_LIKE_AN_OPTION.fullmatch, merge(words))
        )
        return merge(given.operands if has_mode else given.operands[1:])
    return merge(given.operands)


def flag_program(report: Report, name: str) -> bool:
    """Whether the program is a listed risk."""
    if risk := RISKS.get(re.sub(r"(?<=pip)[\d.]+$", "", name)):
        report.flag(risk[0], f"Runs {quote(name)}, which {risk[1]}.")
    return risk is not None


def name_victims(files: Files, text: str) -> bool:
    """Flags a lone command such as `rm old.csv` by its files. False for any other text."""
    name, _, rest = text.strip().partition(" ")
    if name not in DESTRUCTIVE or not _PLAIN_COMMAND.fullmatch(text):
        return False
    files.report.spend(len(text) // 4)
    words = []
    for word in re.findall(_WORD, rest):
        if word[0] in "'\"":
            words.append(word[1:-1])
        else:
            words.append(from_glob(word))
            files.note_origin(words[-1], Glob(word))
    judge_destructive(files, name, [frozenset({word}) for word in words])
    return True


def check_command_text(report: Report, text: str) -> None:
    """Names the risks in a command line that is already flagged as a whole.

    A team that denies `install` expects that to cover `os.system("pip install …")`.
    """
    report.spend(len(text) // 4)
    for command in _SEPARATOR.split(text):
        for word in command.split():
            name = word.strip("'\"")
            if not _LEAD_IN.fullmatch(name) and not _LEAD_IN.fullmatch(name.rpartition("/")[2]):
                flag_program(report, name.rpartition("/")[2])
                break
