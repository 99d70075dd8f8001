"""The commands on the allowlist: which files each one touches, and what it may print."""

import posixpath
import re
from collections.abc import Callable
from functools import partial

from approvals.policy.command_lines.options import EMPTY, Arguments, Word, merge, separate
from approvals.policy.command_lines.tables import OPTION_RISKS, Usage
from approvals.policy.common.files import Access, Files
from approvals.policy.common.harms import Deed
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, NAME, OPAQUE, from_glob, is_known, quote
from approvals.policy.shell import sqlite
from approvals.policy.shell.state import FROM_DATA, Shell

_KEEP_LINES = {"sort", "head", "tail", "uniq", "grep", "tac", "shuf"}
_NAMES_ONLY = "-l -L --files-with-matches --files-without-match"
_NAMING_OPTIONS = {
    *_NAMES_ONLY.split(),
    *("-r", "-R", "-i", "-w", "-x", "-v", "-s", "-I", "-E", "-F", "-P", "-e", "-f"),
    *("--recursive", "--ignore-case", "--include", "--exclude", "--exclude-dir"),
}
_RECURSIVE = "-r -R --recursive --dereference-recursive"
_PACKED = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_UNPACKED = re.compile(r"\.(gz|bz2|xz)$")
_ALWAYS_PRINT = {"pwd", "dirname", "basename", "echo"}
_ENCODERS = {"base64", "xxd", "rev", "printf"}

# A slash starts a regular expression only where a value may begin. Elsewhere it divides.
_AWK_LITERAL = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(^|[(,~!{};&|=\n])\s*+/(?:[^/\\\n]|\\.)++/|#.*')
_AWK_PRINT = re.compile(r"\bprintf?\b((?:[^;}\n]|(?<=[,\\])\n)*+)")
_AWK_FILE = re.compile(r'([<>]) ?"([^"]{1,200})"')
_PARENTHESES = re.compile(r"\([^()]*\)")

_SED_ADDRESS = r"(?:[\d$~+" + DATA + r"]++|/(?:[^/\\\n]|\\.)*+/I?)"
_SED_COMMAND = re.compile(
    rf"""[\s;]*+(?:{_SED_ADDRESS}(?:\s*,\s*{_SED_ADDRESS})?)?\s*+!?\s*+
    (?: [sy](?P<mark>[^\w\s\\])(?:(?!(?P=mark))[^\\\n]|\\.)*+(?P=mark)
            (?:(?!(?P=mark))[^\\\n]|\\.)*+(?P=mark)[gpiIm\d]*+(?=[ ]*+(?:[;}}\n]|$))
      | [pdDnNPgGhHxlqQ=]\d*+(?=[ ]*+(?:[;}}\n]|$)) | [{{}}]
      | [aic][ \\][^\n]*+ | [:bt][ ]*+\w*+ )""",
    re.VERBOSE,
)
# These only give a category to a program that is flagged anyway.
_SED_EXECUTES = re.compile(r"/[gpi]{0,3}e[gpi]{0,3}(;|$)|(^|[;\d])e( |$)")
_SED_FILE = re.compile(r"(?<![a-zA-Z])([rRwW]) (\S+)")

# An option's value, which is a list of fields, users, commands or numbers. Or a long option.
_PS_VALUE = re.compile(
    rf"(?<!\S)(?:(-[eAfFlLwH]*[opuC]|[auxwf]*o) [\w%=,:{DATA}]+|--sort[= ][\w%,+-]+"
    r"|--(?:no-headers?|forest))(?= )"
)
_PS_LETTERS = re.compile(r"(?:-[eAfFlLwH]*[opuC]? +| +)*+|(?:-?[aAuxwfFlLHopC]+ +| +)*+")


def run(shell: Shell, name: str, usage: Usage, words: list[Word]) -> Word:
    if own_grammar := _OWN_GRAMMARS.get(name):
        own_grammar(shell, words)
        return FROM_DATA | {""}
    return _run_by_usage(shell, name, usage, words)


def _run_by_usage(shell: Shell, name: str, usage: Usage, words: list[Word]) -> Word:
    given = separate(usage, words)
    if given.options and usage.refused:
        for option in given.options.keys() & usage.refused.split():
            _flag_refused(shell, name, option, given)
    if "--include" in given.options:
        shell.files.check_search(given.values("--include"))
    if usage.script:
        _take_script(shell, name, usage, given)
    if given.options and usage.reads:
        _touch(shell, given.values(usage.reads), Access.READ)
    if special := _SPECIAL.get(name):
        special(shell, given)
    elif usage.second_is_output and given.operands:
        _touch(shell, merge(given.operands[:1] + given.operands[2:]), Access.READ)
        _touch(shell, merge(given.operands[1:2]), Access.WRITE)
    elif usage.operands is not None and given.operands:
        access = Access.APPEND if name == "tee" and given.has("-a --append") else usage.operands
        _touch(shell, merge(given.operands), access)
    if given.options and usage.writes:
        _touch(shell, given.values(usage.writes), Access.WRITE)
    printed = _output(shell, name, given)
    # With nothing printed, "$(…)/etc" is a path from the root.
    return printed if name in _ALWAYS_PRINT else printed | {""}


def flag_option(shell: Shell, name: str, option: str) -> None:
    unlisted = (Category.UNRECOGNISED, "is not analysed")
    category, reason = OPTION_RISKS.get(f"{name}:{option}", unlisted)
    message = f"Runs `{name}` with {quote(option)}, which {reason}."
    # An option that is not analysed may name a program in a file.
    shell.report.flag(category, message, runs_unread=category is Category.UNRECOGNISED)


def _flag_refused(shell: Shell, name: str, option: str, given: Arguments) -> None:
    if name == "zip" and option in ("-m", "--move"):
        shell.files.destroy(merge(given.operands[1:]), Deed.REPACK, whole_folder=given.has("-r"))
    elif name == "zip" and option in ("-d", "--delete"):
        shell.files.destroy(merge(given.operands[:1]), Deed.CHANGE)
    else:
        flag_option(shell, name, option)


def _take_script(shell: Shell, name: str, usage: Usage, given: Arguments) -> None:
    programs = given.values(usage.script) if given.has(usage.script) else merge(given.operands[:1])
    if name == "jq":  # `--arg` takes two values, so any operand may be the program
        programs = merge(given.operands)
    if not given.has(usage.script):
        del given.operands[:1]
    if not name.endswith("grep"):
        for program in programs:
            _check_program(shell.files, name, program)
    if name.endswith("awk"):  # `name=value` among the files sets a variable
        given.operands = [w for w in given.operands if not all(re.match(r"\w+=", t) for t in w)]


def _touch(shell: Shell, word: Word, access: Access) -> None:
    for path in sorted(word):
        if path not in ("-", ""):
            shell.files.touch(path, access)


def _output(shell: Shell, name: str, given: Arguments) -> Word:
    first = given.operands[0] if given.operands else EMPTY
    if name == "pwd":
        return shell.current_folder()
    if name == "ls":
        if not first or not all(NAME in path for path in first):
            shell.files.note_origin(NAME, None)
        return frozenset(path if NAME in path else NAME for path in first or {NAME})
    if name == "basename":
        suffix = min(merge(given.operands[1:2]), default="")
        return frozenset(posixpath.basename(path).removesuffix(suffix) for path in first)
    if name == "dirname":
        return frozenset(posixpath.dirname(p) or "." for p in first)
    if name in ("echo", "realpath") and len(given.operands) == 1 and not given.options:
        return frozenset(OPAQUE if "\\" in text else text for text in first)
    if name in ("date", "seq", "wc", "expr", "nproc"):
        return frozenset({OPAQUE if name != "wc" and any("/" in t for t in first) else "0" + DATA})
    if name == "grep" and given.has(_NAMES_ONLY) and (searched := _searched(given)):
        return searched
    if name in _KEEP_LINES and not given.operands and not given.has("-o"):
        return shell.piped
    return frozenset({OPAQUE}) if name in _ENCODERS or OPAQUE in shell.piped else FROM_DATA


def _searched(given: Arguments) -> Word:
    """The files that `grep -l` may name. Empty if it may print anything else."""
    paths = merge(given.operands)
    if not given.is_certain or not given.options.keys() <= _NAMING_OPTIONS or paths & {"-", ""}:
        return EMPTY
    if given.has("-r -R --recursive"):
        return merge([paths, frozenset(posixpath.join(path, NAME) for path in paths or {"."})])
    return paths


def _sed(shell: Shell, given: Arguments) -> None:
    access = Access.UPDATE if given.has("-i --in-place") else Access.READ
    _touch(shell, merge(given.operands), access)


def _copy(shell: Shell, given: Arguments) -> None:
    whole_folder = given.has("-r -R -a --recursive --archive")
    for source in merge(given.operands[:-1]):
        for target in merge(given.operands[-1:]):
            shell.files.copy(source, target, whole_folder=whole_folder)


def _split(shell: Shell, given: Arguments) -> None:
    _touch(shell, merge(given.operands[:1]), Access.READ)
    prefixes = merge(given.operands[1:]) or {"x"}
    _touch(shell, frozenset(prefix + "a" + DATA for prefix in prefixes), Access.WRITE)


def _grep(shell: Shell, given: Arguments) -> None:
    paths = merge(given.operands)
    if not given.has(_RECURSIVE) and "recurse" not in given.values("-d --directories"):
        _touch(shell, paths, Access.READ)
        return
    wanted = given.values("--include")
    for path in sorted(paths or {"."}):
        if wanted:
            shell.files.touch(path, Access.LOOK)
            below = frozenset(posixpath.join(path, NAME + from_glob(name)) for name in wanted)
            for pattern in below if is_known(path) else [path]:
                shell.files.check_folder(pattern)
        else:
            _touch(shell, frozenset({path}), Access.READ)


def _compress(suffix: str, shell: Shell, given: Arguments) -> None:
    """With no suffix, it unpacks."""
    sources = merge(given.operands)
    _touch(shell, sources, Access.READ)
    if given.operands and not given.has("-c -k -l -t --stdout --keep --list"):
        unpacks = not suffix or given.has("-d --decompress")
        made = [_UNPACKED.sub("", path) if unpacks else path + suffix for path in sources]
        replaces = given.has("-f --force")
        shell.files.move(sources, set(made) - sources, Deed.REPACK, replaces=replaces)
    elif given.has("-k --keep"):
        unpacked = frozenset(path.removesuffix(".gz") for path in sources if path.endswith(".gz"))
        _touch(shell, unpacked, Access.WRITE)


def _unzip(shell: Shell, given: Arguments) -> None:
    _touch(shell, merge(given.operands[:1]), Access.READ)
    if not given.has("-l -p -t -v"):
        for folder in given.values("-d") or {"."}:
            shell.files.unpack_into(folder)


def _zip(shell: Shell, given: Arguments) -> None:
    _touch(shell, merge(given.operands[1:]), Access.READ)
    _touch(shell, merge(given.operands[:1]), Access.WRITE)


def _pdf_to_text(shell: Shell, given: Arguments) -> None:
    sources = merge(given.operands[:1])
    _touch(shell, sources, Access.READ)
    beside = frozenset(f"{posixpath.splitext(path)[0]}.txt" for path in sources)
    _touch(shell, merge(given.operands[1:]) or beside, Access.WRITE)


def _processes(shell: Shell, words: list[Word]) -> None:
    """Given any option that is not in the dashed style, `ps` takes every `e` for environments."""
    line = " ".join(min(word) if len(word) == 1 else OPAQUE for word in words)
    letters = _PS_VALUE.sub(r"\1", line + " ")
    if "env" in line.lower() or OPAQUE in line or not _PS_LETTERS.fullmatch(letters):
        shell.report.flag(Category.ENVIRONMENT, "Has `ps` show what may include environments.")


def _read(shell: Shell, given: Arguments) -> None:
    for name in merge(given.operands) or {"REPLY"}:
        shell.assign(name, shell.piped if len(given.operands) < 2 else shell.piped | FROM_DATA)


def _read_lines(shell: Shell, given: Arguments) -> None:
    for name in merge(given.operands) or {"MAPFILE"}:
        # Another delimiter cuts the text anywhere, and `-O` keeps what the array held.
        lines = frozenset({OPAQUE}) if given.has("-d") else shell.piped
        shell.assign(name, lines | shell.variables.get(name, EMPTY))


def _change_folder(shell: Shell, given: Arguments) -> None:
    targets = {"~" if target == "-" else target for target in merge(given.operands) or {"~"}}
    if folders := frozenset(path for target in targets for path in shell.files.resolve(target)):
        shell.files.enter(folders)


def _make_folders(shell: Shell, given: Arguments) -> None:
    _touch(shell, merge(given.operands), Access.LOOK)
    for folder in merge(given.operands):
        shell.files.make_folder(folder)


def _check_program(files: Files, command: str, program: str) -> None:
    """The small languages of `awk`, `sed` and `jq` can open files and start programs too."""
    report = files.report
    report.spend(len(program) // 4)
    if OPAQUE in program or (DATA in program and not program.strip(DATA + " ")):
        report.flag(Category.DYNAMIC_CODE, f"Gives `{command}` a program made at run time.")
    elif command.endswith("awk"):
        _check_awk(files, program)
    elif command == "sed" and not _is_plain_sed(program):
        _flag_sed(files, program)
    elif command == "jq" and re.search(
        r"\$\s*ENV|(?<![.\w\"])(env|import|include)\b(?!:)", program
    ):
        report.flag(Category.ENVIRONMENT, "Has `jq` read the environment or other files.")


def _flag_sed(files: Files, program: str) -> None:
    if _SED_EXECUTES.search(program):
        files.report.flag(Category.PROCESS, "Has `sed` start another program.")
        return
    message = "Uses a `sed` command that may open a file or start a program."
    files.report.flag(Category.UNRECOGNISED, message)
    for letter, path in _SED_FILE.findall(program):
        files.touch(path, Access.READ if letter in "rR" else Access.WRITE)


def _check_awk(files: Files, program: str) -> None:
    report = files.report
    code = _AWK_LITERAL.sub(lambda match: (match[1] or "") + '""', program)
    if re.search(r"\b(ENVIRON|PROCINFO)\b", program):
        report.flag(Category.ENVIRONMENT, "Has `awk` read the environment.")
    if re.search(r"\bsystem\s*\(", program) or "|" in code.replace("||", "") or "@" in code:
        report.flag(Category.PROCESS, "Has `awk` start another program.")
    if re.search(r"\bgetline\b[^;}\n]{0,80}<|\bARGV\b", program) or _redirects(code):
        report.flag(Category.UNRECOGNISED, "Has `awk` open a file of its own choosing.")
        for operator, path in _AWK_FILE.findall(program):
            files.touch(path, Access.READ if operator == "<" else Access.WRITE)


def _redirects(code: str) -> bool:
    for printed in _AWK_PRINT.findall(code):
        for _ in range(8):
            printed = _PARENTHESES.sub("", printed)
        if ">" in printed:
            return True
    return False


def _is_plain_sed(program: str) -> bool:
    position, end = 0, len(program.rstrip("; \n"))
    while position < end:
        if (command := _SED_COMMAND.match(program, position)) is None:
            return False
        position = command.end()
    return True


_OWN_GRAMMARS: dict[str, Callable[[Shell, list[Word]], None]] = {
    "sqlite3": sqlite.run,
    "ps": _processes,
}
_SPECIAL: dict[str, Callable[[Shell, Arguments], None]] = {
    "sed": _sed,
    "cp": _copy,
    "split": _split,
    "unzip": _unzip,
    "zip": _zip,
    "pdftotext": _pdf_to_text,
    "read": _read,
    "mapfile": _read_lines,
    "readarray": _read_lines,
    "cd": _change_folder,
    "mkdir": _make_folders,
    **dict.fromkeys(["grep", "egrep", "fgrep", "zgrep"], _grep),
    **dict.fromkeys(["gunzip", "bunzip2", "unxz"], partial(_compress, "")),
    **{name: partial(_compress, suffix) for name, suffix in _PACKED.items()},
}
