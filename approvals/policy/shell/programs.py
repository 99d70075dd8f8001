"""The small languages of `awk`, `sed` and `jq`, which can open files and start programs too."""

import re

from approvals.policy.files import Access, Files
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE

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


def check_program(files: Files, command: str, program: str) -> None:
    report = files.report
    report.spend(len(program) // 4)
    if OPAQUE in program or (DATA in program and not program.strip(DATA + " ")):
        report.flag(Category.DYNAMIC_CODE, f"Gives `{command}` a program made at run time.")
    elif command.endswith("awk"):
        _check_awk(files, program)
    elif command == "sed" and not _is_plain_sed(program):
        _flag_sed(files, program)
    elif command == "jq" and re.search(r"\$ENV|(?<![.\w\"])(env|import|include)\b(?!:)", program):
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
