"""Commands that delete, move or alter files, and which of their arguments name those."""

import re

from approvals.policy.files import Files
from approvals.policy.harms import Deed
from approvals.policy.shell.command_tables import Usage
from approvals.policy.shell.options import Arguments, separate
from approvals.policy.shell.state import Word, merge
from approvals.policy.wordlists import by_word

_COMMANDS = by_word(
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
NAMES = frozenset(_COMMANDS)
_MODE_LIKE_AN_OPTION = re.compile(r"-[rwxXst]+")


def judge(files: Files, name: str, words: list[Word]) -> None:
    deed, usage = _COMMANDS[name]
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
