"""Functions that delete, move or alter a file, and which of their arguments name it."""

from functools import partial

from approvals.policy.harms import Deed
from approvals.policy.patterns import DATA
from approvals.policy.python import names
from approvals.policy.python.scopes import Handler, Scope
from approvals.policy.python.values import UNKNOWN, Call, Values, text_of
from approvals.policy.wordlists import by_word

_DEEDS = by_word(
    {
        "os.{remove,unlink,rmdir,removedirs} shutil.rmtree": Deed.DELETE,
        "os.{rename,renames,replace} shutil.move": Deed.MOVE,
        "os.truncate": Deed.TRUNCATE,
        "os.chmod shutil.{copymode,copystat}": Deed.SET_PERMISSIONS,
        "os.{chown,lchown,utime} shutil.chown": Deed.SET_DETAILS,
    }
)


def _judge(name: str, scope: Scope, call: Call) -> Values:
    program, deed = scope.program, _DEEDS[name]
    program.checks += 1
    if risk := names.risk_of(name, program.inspection.extra_modules):
        program.report.withdraw(program.report.finding(risk.category, risk.sentence("Uses", name)))
    first, second = _paths(call, 0, "path", "src", "name", "old"), _paths(call, 1, "dst", "new")
    if deed is Deed.MOVE:
        program.files.move(first, second)
    else:
        targets = second if name.startswith("shutil.copy") else first
        program.files.destroy(targets, deed, whole_folder=name == "shutil.rmtree")
    return UNKNOWN


def _paths(call: Call, position: int, *keywords: str) -> list[str]:
    # With a descriptor, a path is relative to a folder that is not followed.
    if any(keyword.endswith("dir_fd") for keyword in call.keywords):
        return [DATA]
    return [text_of(value) for value in call.get(position, *keywords)]


JUDGING: dict[str, Handler] = {name: partial(_judge, name) for name in _DEEDS}
