"""The `sqlite3` command: its options, its dot commands, and the SQL that it is given."""

import re
import shlex
from sqlite3 import complete_statement

from tree_sitter import Node

from approvals.policy.command_lines.options import Word
from approvals.policy.common.files import Access
from approvals.policy.common.sql import MEMORY, check_sql, database_path, flag_unread
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, literal, quote
from approvals.policy.shell.parsing import source_of
from approvals.policy.shell.state import FROM_DATA, Shell

_FLAGS = expand(
    """ascii bail batch box column csv echo {,no}header{,s} help html json line list markdown quote
    readonly safe stats table tabs version"""
)
_WITH_TEXT = expand("separator newline nullvalue")
# It takes any abbreviation, so one that is not here may be anything.
_ONLY_PRINT = expand(
    """bail changes database{,s} dbinfo dump echo eqp exit explain fullschema head{,er,ers} help
    index{,es} indices mode nullvalue print q quit schema separator sha3sum show stats tab table{,s}
    timeout timer version width"""
)
_STARTS_A_PROGRAM = re.compile(r"\.(sh(e|el|ell)?|sy\w*|excel|www)\b|\.\w+\s.*(\||\s--?[exw]\b)")
_IMPORT_OPTIONS = re.compile(r"\s--?(csv|ascii|v|skip\s+\d+)(?=\s)")
_OTHER_END = re.compile(r"\s*(go|/)\s*(--.*|/\*.*)?", re.IGNORECASE)

_PATH = r"(?P<path>\w[\w./-]*|[./]+\w[\w./-]*)"
_QUOTED = r"""(?:'(?P<single>[^']*)'|"(?P<double>[^"$`\\]*)")"""
_INPUT = re.compile(rf"< *{_PATH}|<<< *{_QUOTED}")
_PRINTER = re.compile(rf"cat +{_PATH}|echo +{_QUOTED}")
_DOCUMENT = re.compile(r"""<<(?!-) ?(['"]?)(\w+)\1([^\n<\\'"]*)\n(.*\n)?\2""", re.DOTALL)


class _Input(frozenset[str]):
    """All that a command reads, where that is certain. To any other command it is just data."""

    script = ""


def input_of(shell: Shell, command: Node) -> Word:
    if (script := _script_for(shell, command)) is None:
        return FROM_DATA
    given = _Input(FROM_DATA)
    given.script = literal(script)
    return given


def _script_for(shell: Shell, command: Node) -> str | None:
    redirects = command.children_by_field_name("redirect")
    # The parser gives the last command's redirections to the whole of its list or pipeline.
    whole, feeder = command, None
    while (parent := whole.parent) and parent.type in ("list", "pipeline", "redirected_statement"):
        if parent.type == "redirected_statement":
            redirects += [each for each in parent.named_children if each != whole]
        elif parent.type == "pipeline" and feeder is None:
            feeder = whole.prev_named_sibling
        if parent.type != "redirected_statement" and whole.next_named_sibling:
            break
        whole = parent
    inputs = [text for text in map(source_of, redirects) if re.match(r"\d*<|0>", text)]
    if len(inputs) == 1 and (document := _DOCUMENT.fullmatch(inputs[0])):
        script = document[4] or ""
        return script if document[1] or not re.search(r"[$`\\]", script) else None
    if inputs:
        return _script_in(_INPUT.fullmatch(inputs[0])) if len(inputs) == 1 else None
    if feeder:
        is_plain = shell.functions.keys().isdisjoint({"cat", "echo"})
        text = source_of(feeder)  # some shells' `echo` expands a backslash
        return _script_in(_PRINTER.fullmatch(text)) if is_plain and "\\" not in text else None
    is_alone = parent is not None and parent.type == "program" and not shell.inspection.running
    return "" if is_alone else None


def _script_in(found: re.Match[str] | None) -> str | None:
    if found is None:
        return None
    return f".read {found['path']}" if found["path"] else found["single"] or found["double"] or ""


def run(shell: Shell, words: list[Word]) -> None:
    first, operands = _separate(shell, words)
    for target in sorted(operands[0] if operands else {MEMORY}):
        session = _Session(shell)
        session.open(target)
        for word in first + operands[1:]:
            for text in sorted(word):
                session.run(text)
        if operands[1:]:
            continue
        if isinstance(shell.piped, _Input):
            session.run_script(shell.piped.script)
        else:
            flag_unread(shell.files)


def _separate(shell: Shell, words: list[Word]) -> tuple[list[Word], list[Word]]:
    """The commands that its options run first, and its operands."""
    first: list[Word] = []
    operands: list[Word] = []
    pending = words[::-1]
    while pending:
        word = pending.pop()
        option = min(word).removeprefix("-").removeprefix("-")
        if not any(text.startswith("-") for text in word):
            operands.append(word)
        elif len(word) == 1 and option in (*_WITH_TEXT, "cmd", "init") and pending:
            value = pending.pop()
            if option not in _WITH_TEXT:
                first.append(value if option == "cmd" else frozenset(f".read {v}" for v in value))
        elif len(word) > 1 or option not in _FLAGS:
            _flag_unlisted(shell, min(word))
    return first, operands


def _flag_unlisted(shell: Shell, text: str) -> None:
    message = f"Runs `sqlite3` with {quote(text)}, which is not analysed."
    shell.report.flag(Category.UNRECOGNISED, message, runs_unread=True)


class _Session:
    def __init__(self, shell: Shell) -> None:
        self.shell, self.files = shell, shell.files
        self.databases: list[str] = []  # all so far, since `.open` may be in a branch, or fail

    def open(self, target: str) -> None:
        if (path := database_path(target)) != MEMORY:
            self.files.touch(path, Access.LOOK)
        self.databases.append(path)

    def run_script(self, script: str) -> None:
        """A line is a dot command or a comment only between statements."""
        self.shell.report.spend(len(script) // 20)
        lines: list[str] = []
        for line in script.split("\n"):
            if not line.startswith((".", "#")):
                lines.append(";" if _OTHER_END.fullmatch(line) else line)
                continue
            sql, lines = "\n".join(lines), []
            if "\0" in sql or not complete_statement(f";{sql}".encode(errors="replace").decode()):
                _flag_unlisted(self.shell, line)
                return
            self._run_sql(sql)
            if line.startswith("."):
                self.run(line)
        self._run_sql("\n".join(lines))

    def run(self, text: str) -> None:
        if not text.startswith("."):
            self._run_sql(text)
        elif re.split(r"\s", text[1:], maxsplit=1)[0] in _ONLY_PRINT:
            pass
        elif _STARTS_A_PROGRAM.match(text):
            self.shell.report.flag(Category.PROCESS, "Has `sqlite3` start another program.")
        elif text.startswith(".load"):
            self._run_sql("select load_extension()")
        elif not self._use_file(_words_of(text)):
            _flag_unlisted(self.shell, text)

    def _run_sql(self, sql: str) -> None:
        self.files.statement += 1  # so that a query may follow the import that makes its file
        for database in self.databases:
            self.shell.report.spend(1)
            check_sql(self.files, sql, database, is_command=True)

    def _use_file(self, words: list[str]) -> bool:
        """Whether it is a dot command that is known."""
        match words:
            case [".output" | ".once"] | [".output", "stdout"]:
                pass
            case [".output" | ".once" | ".backup" | ".save" | ".clone", path]:
                self.files.touch(database_path(path) if "file:" in path else path, Access.WRITE)
            case [".import", path, table]:
                self.files.touch(path, Access.READ)
                self._run_sql(f"create table {re.sub(rf'[^A-Za-z0-9_{DATA}]', '', table)}")
            case [".restore", path]:
                self.files.touch(path, Access.READ)
                self._run_sql("replace")
            case [".open", path]:
                self.open(path)
            case [".read", pattern]:
                for path in self.files.resolve(pattern, to_run=True):
                    self._read(path)
            case _:
                return False
        return True

    def _read(self, path: str) -> None:
        inspection, report = self.shell.inspection, self.shell.report
        if path in inspection.running:
            report.flag(Category.PROCESS, f"Runs {quote(path)} from inside itself.")
        elif (script := inspection.source(path)) is not None:
            inspection.running.append(path)
            self.run_script(literal(script))
            inspection.running.pop()
            inspection.check_unwritten(path)  # it reads the file as it goes


def _words_of(command: str) -> list[str]:
    """Empty unless `sqlite3` and a shell would split it alike, and it has no other option."""
    if command.startswith(".import "):
        command = _IMPORT_OPTIONS.sub("", command)
    word = r"""(?:[^\s'"\\-][^\s'"\\]*+|'[^'-][^']*+'|"[^"\\-][^"\\]*+")"""
    is_plain = re.fullmatch(rf"{word}(?: +{word}){{0,2}} *", command) and OPAQUE not in command
    return shlex.split(command) if is_plain else []
