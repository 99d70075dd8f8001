"""Whether a command can start in the image."""

import re

from approvals.policy.command_lines.options import Word, merge
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Lack, Missing
from approvals.policy.shell.state import Shell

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
