"""Judges a command by its name, and follows those that run something else."""

import glob
import posixpath
import re
from collections.abc import Callable

from approvals.policy import patterns
from approvals.policy.command_lines import risks
from approvals.policy.command_lines.options import EMPTY, Word, merge
from approvals.policy.command_lines.pip import check_pip
from approvals.policy.command_lines.tables import OPTION_RISKS, RISKS, USAGES
from approvals.policy.common.files import Access
from approvals.policy.common.harms import Deed
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import NAME, OPAQUE, Glob, is_known, quote
from approvals.policy.python import reader
from approvals.policy.shell import availability, ordinary, script
from approvals.policy.shell.state import FROM_DATA, Shell, Verbatim

_SYSTEM_FOLDER = re.compile(r"^(/usr(/local)?)?/bin/")
_SHELL_OPTIONS = re.compile(r"[-+][euxvo]+|pipefail|errexit|nounset|xtrace")
# `find` tests that take one plain value, those that take a file, and those that take none.
_FIND_WITH_VALUE = expand(
    """-name -iname -path -ipath -regex -iregex -type -size -maxdepth -mindepth -mtime -mmin -perm
    -printf -regextype -wholename -atime -amin -ctime -cmin -newermt -links"""
)
_FIND_WITH_FILE = expand("-newer -anewer -cnewer -samefile")
_FIND_ALONE = expand(
    """-print -print0 -ls -empty -prune -not -o -or -a -and ! ( ) -depth -quit -readable -writable
    -executable -daystart -xdev"""
)
# What `find` picks with only these can be told from the files' names.
_FIND_BY_NAME = re.compile(
    r"(?:(?:-type f|-mindepth 1|-maxdepth 1|-depth|-print0?|-name \S+(?!.* -name ))(?: |$))*"
)
_DATA_FILE = re.compile(r"[\w .-]+\.(csv|tsv|xlsx?|parquet)")
_TAR_LETTERS = re.compile(r"-?[ctzjJv]+f")


def run(shell: Shell, line: list[Word]) -> Word:
    """Gives the lines that the command may print."""
    if not line:
        return FROM_DATA
    if len(line[0]) == 1:
        (name,) = line[0]
        return _run_named(shell, name, line[1:])
    return merge([_run_named(shell, name, line[1:]) for name in sorted(line[0])])


def _run_named(shell: Shell, name: str, words: list[Word]) -> Word:
    shell.report.spend(5 + len(words))
    output = EMPTY
    if name in shell.functions:
        output = script.call_function(shell, name, words)
        # The definition may not have run, and then the name is the program's.
        if name not in RISKS and name not in USAGES and name not in _LAUNCHERS:
            return output
    with shell.report.for_want_of(availability.lack_of(shell, name, words)):
        return output | _run_program(shell, _SYSTEM_FOLDER.sub("", name), words)


def _run_program(shell: Shell, name: str, words: list[Word]) -> Word:
    if launcher := _LAUNCHERS.get(name):
        return launcher(shell, name, words)
    if name in USAGES:
        return ordinary.run(shell, name, USAGES[name], words)
    if name in risks.DESTRUCTIVE:
        risks.judge_destructive(shell.files, name, words)
    else:
        _flag_program(shell, name)
    return FROM_DATA


def _flag_program(shell: Shell, name: str) -> None:
    if not is_known(name):
        shell.report.flag(Category.DYNAMIC_CODE, "Runs a command that is only known at run time.")
    elif not risks.flag_program(shell.report, name):
        shell.report.flag(Category.PROCESS, f"Runs {quote(name)}, which is not on the allowlist.")


def _only(word: Word) -> str:
    return min(word) if len(word) == 1 else OPAQUE


def _skip(words: list[Word], pattern: str) -> list[Word]:
    """Drop the leading words that match."""
    count = 0
    while count < len(words) and re.fullmatch(pattern, _only(words[count])):
        count += 1
    return words[count:]


def _python(shell: Shell, name: str, words: list[Word]) -> Word:
    words = _skip(words, r"-[uBO]+|-Wignore")
    if words[:2] == [{"-W"}, {"ignore"}]:  # other filters can name a module to import
        words = words[2:]
    first, second, *_ = [*map(_only, words[:2]), "-", "-"]
    if first in ("--version", "-V"):
        pass
    elif first == "-m" and second == "pip":
        _pip(shell, second, words[2:])
    elif first == "-m" and second == "json.tool":
        run(shell, [frozenset({"uniq"}), *words[2:]])  # takes its files the same way
    elif first == "-m":
        category = Category.NETWORK if second.startswith("http") else Category.PROCESS
        category = RISKS[second][0] if second in RISKS else category
        message = f"Runs the module {quote(second)} as a program."
        root = second.partition(".")[0]
        lack = shell.inspection.lack_of_module(root) if root.isidentifier() else None
        with shell.report.for_want_of(lack):
            shell.report.flag(category, message, runs_unread=True)
    elif first == "-c" and words[1:] and isinstance(words[1], Verbatim):
        arguments = [frozenset[object](word) for word in words[2:]]
        reader.read_inline(shell.inspection, second, shell.report.line, arguments)
    elif first.startswith("-"):
        shell.report.flag(Category.DYNAMIC_CODE, "Gives Python code that is not analysed.")
    elif posixpath.basename(first) == "setup.py" and second in ("install", "develop"):
        message = "Runs `setup.py`, which installs packages."
        shell.report.flag(Category.INSTALL, message, runs_unread=True)
    else:
        for path in _scripts(shell, words[0]):
            reader.read_script(shell.inspection, path, [frozenset(word) for word in words[1:]])
    return FROM_DATA


def _sh(shell: Shell, name: str, words: list[Word]) -> Word:
    words = _skip(words, r"-[eux]+")
    if not words or _only(words[0]).startswith("-"):
        shell.report.flag(Category.DYNAMIC_CODE, f"Gives `{name}` code that is not analysed.")
        for text in merge(words[1:2]):
            if not risks.name_victims(shell.files, text):
                risks.check_command_text(shell.report, text)
        return FROM_DATA
    inspection = shell.inspection
    for path in _scripts(shell, words[0]):
        if path in inspection.running:
            shell.report.flag(Category.PROCESS, f"Runs {quote(path)} from inside itself.")
        elif (code := inspection.shell_source(path)) is not None:
            inspection.running.append(path)
            with shell.subshell(), shell.report.inside(shell.report.origin_of(path)):
                script.read_shell(inspection, code, words[1:])
            inspection.running.pop()
            inspection.check_unwritten(path)  # a shell reads its script as it goes
    return FROM_DATA


def _scripts(shell: Shell, word: Word) -> list[str]:
    if any(pattern.startswith("/dev/") or patterns.UNUSED in pattern for pattern in word):
        shell.report.flag(Category.DYNAMIC_CODE, "Runs code that is only known at run time.")
    return [path for each in sorted(word) for path in shell.files.resolve(each, to_run=True)]


def _pip(shell: Shell, name: str, words: list[Word]) -> Word:
    check_pip(shell.inspection, name, list(map(_only, words)))
    return FROM_DATA


def _mktemp(shell: Shell, name: str, words: list[Word]) -> Word:
    if not re.fullmatch(r"(-d ?|--suffix=[.\w]+ ?)*", " ".join(map(_only, words))):
        _flag_program(shell, name)
        return FROM_DATA
    path = f"/tmp/tmp.{patterns.DATA}"
    shell.files.touch(path, Access.LOOK)
    shell.files.make_folder(path)
    return frozenset({path})


def _set(shell: Shell, name: str, words: list[Word]) -> Word:
    if not words:
        shell.report.flag(Category.ENVIRONMENT, "Lists the environment's variables.")
    elif not all(_SHELL_OPTIONS.fullmatch(_only(word)) for word in words):
        shell.report.flag(Category.UNRECOGNISED, "Changes the shell's options or arguments.")
    return FROM_DATA


def _shopt(shell: Shell, name: str, words: list[Word]) -> Word:
    if not re.fullmatch(r"-[su]( nullglob| globstar)+", " ".join(map(_only, words))):
        shell.report.flag(Category.UNRECOGNISED, "Changes the shell's options or arguments.")
    return FROM_DATA


def _wrapper(shell: Shell, name: str, words: list[Word]) -> Word:
    if name == "command" and words[:1] == [{"-v"}]:
        return FROM_DATA
    words = _skip(words, r"[\d.]+[smh]?|-p")
    line = _skip(words, r"\w+=.*")
    for setting in merge(words[: len(words) - len(line)]):
        variable, _, value = setting.partition("=")
        shell.export(variable, frozenset({value}))
    return run(shell, line)


def _risky_wrapper(shell: Shell, name: str, words: list[Word]) -> Word:
    _flag_program(shell, name)
    return run(shell, _skip(words, r"\w+=.*|-[iEH]"))


def _xargs(shell: Shell, name: str, words: list[Word]) -> Word:
    words = _skip(words, r"-[0r]|-[nL]\d*|\d+")
    if words[:1] == [{"-I{}"}] or words[:2] == [{"-I"}, {"{}"}]:
        return _run_on_each(shell, _skip(words, r"-I|(-I)?\{\}"), shell.piped)
    return run(shell, [*(words or [frozenset({"echo"})]), shell.piped])


def _run_on_each(shell: Shell, line: list[Word], paths: Word) -> Word:
    filled = [merge([frozenset(t.replace("{}", p) for t in word for p in paths)]) for word in line]
    return run(shell, filled)


def _find(shell: Shell, name: str, words: list[Word]) -> Word:
    tests = _skip(words, r"[^-(!].*")
    roots = merge(words[: len(words) - len(tests)]) or frozenset({"."})
    pending = tests[::-1]
    names: Word = frozenset()
    read: list[str] = []  # the tests so far, with their values
    while pending:
        test = _only(pending.pop())
        if test in _FIND_WITH_VALUE and pending:
            value = pending.pop()
            is_left_out = read[-1:] in (["!"], ["-not"]) or pending[-1:] == [{"-prune"}]
            if test in ("-name", "-iname") and not is_left_out:
                names |= value
            test += " " + _only(value)
        elif test in _FIND_WITH_FILE and pending:
            for path in pending.pop():
                shell.files.touch(path, Access.LOOK)
        elif test == "-exec":
            line = []
            while pending and (word := pending.pop()) not in ({";"}, {"+"}):
                line.append(word)
            _run_on_each(shell, line, _found(shell, roots, names, read))
        elif test == "-delete":
            # A plain name would stand for the file at the top alone.
            found = [_find_pattern(shell, root, NAME, names, read) for root in roots]
            shell.files.destroy(found, Deed.DELETE)
        elif test not in _FIND_ALONE:
            ordinary.flag_option(shell, name, test)
            break
        read.append(test)
    printed = _found(shell, roots, names, read)
    return frozenset({OPAQUE}) if {"-printf"} in tests else printed


def _found(shell: Shell, roots: Word, names: Word, tests: list[str]) -> Word:
    paths = frozenset(
        _find_pattern(shell, root, patterns.from_glob(name), names, tests)
        for root in roots
        for name in names or {NAME}
    )
    # A container holds only the image and the session's files, so this is a search for an input.
    if not (shell.files.has_walls and names and all(map(_DATA_FILE.fullmatch, names))):
        for path in paths:
            shell.files.touch(path, Access.LOOK)
    return merge([paths])


def _find_pattern(shell: Shell, root: str, name: str, names: Word, tests: list[str]) -> str:
    pattern, origin = posixpath.join(root, name), None
    if len(tests) < 10 and len(names) < 2 and _FIND_BY_NAME.fullmatch(" ".join(tests)):
        below = "" if "-maxdepth 1" in tests else "**"
        text = posixpath.join(glob.escape(root), below, min(names, default="*"))
        origin = Glob(text, sees_hidden=True)
    shell.files.note_origin(pattern, origin)
    return pattern


def _tar(shell: Shell, name: str, words: list[Word]) -> Word:
    """Only listing and creating. Unpacking can write anywhere."""
    letters = _only(words[0]) if words else ""
    paths = merge(words[2:])
    if not _TAR_LETTERS.fullmatch(letters) or any(path.startswith("-") for path in paths):
        shell.report.flag(Category.UNRECOGNISED, "Has `tar` do more than list or pack files.")
        for word in merge(words):
            option = word.partition("=")[0]
            if option == "--remove-files" and (packed := _packed_by_tar(words)):
                shell.files.destroy(packed, Deed.REPACK, whole_folder=True)
            elif f"tar:{option}" in OPTION_RISKS:
                ordinary.flag_option(shell, name, option)
            elif not word.startswith("-"):
                shell.files.touch(word, Access.LOOK)
                if re.fullmatch(r"-?\w*c\w*|--create", letters):
                    shell.files.check_folder(word)
        return FROM_DATA
    for path in paths:
        shell.files.touch(path, Access.READ)
    for archive in merge(words[1:2]):
        # GNU tar takes `host:file` to be on another machine.
        archive = "ssh://" + archive if ":" in archive else archive
        shell.files.touch(archive, Access.WRITE if "c" in letters else Access.READ)
    return FROM_DATA


def _packed_by_tar(words: list[Word]) -> Word:
    """Empty if another option may change which files are meant."""
    words = [word for word in words if word != {"--remove-files"}]
    paths = merge(words[2:])
    is_plain = words and _TAR_LETTERS.fullmatch(_only(words[0]))
    return paths if is_plain and not any(path.startswith("-") for path in paths) else frozenset()


# These run something else, or their arguments follow a grammar of their own.
_LAUNCHERS: dict[str, Callable[[Shell, str, list[Word]], Word]] = {
    **dict.fromkeys(["python", "python3", "python3.11"], _python),
    **dict.fromkeys(["pip", "pip3"], _pip),
    **dict.fromkeys(["sh", "bash", "dash"], _sh),
    **dict.fromkeys(["time", "timeout", "nice", "command"], _wrapper),
    **dict.fromkeys(["env", "sudo", "nohup", "setsid"], _risky_wrapper),
    "mktemp": _mktemp,
    "set": _set,
    "shopt": _shopt,
    "xargs": _xargs,
    "find": _find,
    "tar": _tar,
}
