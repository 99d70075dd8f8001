"""Reads SQL just far enough to tell a query from a change, and knows SQLite's ways out."""

import re

from approvals.policy.common.files import Access, Files
from approvals.policy.common.harms import Deed
from approvals.policy.common.sqlite_functions import unlisted_calls
from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE, UNUSED, quote

MEMORY = ":memory:"

_COMMENT_OR_QUOTED = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]?""", re.DOTALL
)
# The functions and tables are those of the `sqlite3` command.
_OTHER_FILE = re.compile(
    r"^attach\b|^vacuum\b.*\binto\b|\b_?((read|write)file\s*\(|(fsdir|zipfile)\b)"
    r"|^pragma\b.*_store_directory",
    re.DOTALL,
)
# A variable such as `$a(')` may hold a quotation mark, and these tables put text into a query.
_HIDES_SQL = re.compile(
    r"(?<![\w$@:#\x80-\U0010ffff])[\w\x80-\U0010ffff]*+[$@:#][\w$@:#\x80-\U0010ffff]*+\("
    r"|sqlite_db(data|ptr)"
)
_WATCHED_TABLES = ("fsdir", "zipfile", "sqlite_dbdata", "sqlite_dbptr")
_START = re.compile(f"[a-z({UNUSED}]")
_EDITOR = re.compile(r"\b_?edit\s*\(")
_ENGINE = re.compile(r"load_extension|writable_schema|fts3_tokenizer")
_CHANGE = re.compile(r"\b(insert|update|delete|drop|alter|truncate|replace(?!\s*\())\b")
_TABLE = re.compile(
    r"\b(?:table|view|index|into|update|delete\s+from)\s+(?:if\s+(?:not\s+)?exists\s+)?([^\s(]+)"
)
_RESET = re.compile(r"drop\s+\w+\s+if\s+exists\b")
_HARMLESS = re.compile(
    rf"begin|commit|end|rollback|savepoint|release|analyze|vacuum|{UNUSED}"
    r"|create\s+(or\s+replace\s+)?temp|pragma\s+\w+\s*="
)
_DEEDS = {"drop table": Deed.DROP_TABLE, "delete from": Deed.DELETE_ROWS}
_QUERIES = ("select", "with", "values", "explain", "pragma", "(")


def check_sql(files: Files, sql: str, database: str | None, *, is_command: bool = False) -> None:
    """`database` is a path, `MEMORY`, or None when the connection could not be traced.

    The `sqlite3` command has functions that the library lacks, so its calls are checked too.
    """
    files.report.spend(len(sql) // 20)
    for statement in _COMMENT_OR_QUOTED.sub(_blank, sql).lower().split(";"):
        if statement.strip():
            _check_statement(files, statement.strip(), database, is_command)


def database_path(target: str) -> str:
    """The file that SQLite opens for a name or a `file:` URI, or `MEMORY`."""
    path, _, options = target.removeprefix("file:").partition("?")
    if not target.startswith("file:"):
        path, options = target, ""
    if path in (MEMORY, "") or "mode=memory" in options.split("&"):
        return MEMORY
    return OPAQUE if path != target and "%" in path else path


def flag_unread(files: Files) -> None:
    files.report.flag(Category.DYNAMIC_CODE, "Runs SQL that is only known at run time.")


def _blank(match: re.Match[str]) -> str:
    """Keep a quoted name, marked so that it cannot be taken for a keyword."""
    name = match[0][1:-1]
    if match[0][0] in '"`[' and name.isidentifier():
        return f" _{name} "
    # SQLite takes a string for a table's name too.
    return f" _{name} " if name.lower() in _WATCHED_TABLES else " "


def _check_statement(files: Files, statement: str, database: str | None, is_command: bool) -> None:
    flag = files.report.flag
    if _OTHER_FILE.search(statement):
        flag(Category.OUTSIDE_WORKSPACE, "Opens another file from SQL.")
    elif _EDITOR.search(statement):
        flag(Category.PROCESS, "Has SQLite start another program.")
    elif _ENGINE.search(statement):
        flag(Category.DYNAMIC_CODE, "Changes how the database engine itself works.")
    elif OPAQUE in statement or _HIDES_SQL.search(statement) or not _START.match(statement):
        flag_unread(files)
    else:
        if is_command and (name := next(unlisted_calls(statement), None)):
            message = f"Has `sqlite3` call {quote(name)}, which is not on the allowlist."
            flag(Category.UNRECOGNISED, message, runs_unread=True)
        check_effect(files, statement, database)


def check_effect(files: Files, statement: str, database: str | None) -> None:
    """Takes one statement in lower case, without its comments and strings."""
    if database == MEMORY or _HARMLESS.match(statement):
        return
    named = _TABLE.search(statement)
    table = named[1].lstrip("_") if named else ""
    deed = _DEEDS.get(" ".join(statement.split(maxsplit=2)[:2]), Deed.CHANGE)
    if statement.startswith(_QUERIES) and not _CHANGE.search(statement):
        if database is not None:
            files.touch(database, Access.READ)
    elif database is None:
        files.report.flag(Category.DESTRUCTIVE, "Changes a database that may be an input.")
    elif statement.startswith("create"):
        files.touch(database, Access.WRITE, deed)
        files.tables.add((database, table))
    elif _RESET.match(statement):
        # Scripts that build a database usually begin by dropping last time's tables.
        for path in filter(files.may_be_input, files.resolve(database)):
            files.unless_written.setdefault(path, []).append(files.finding(deed, [path]))
    elif (database, table) in files.tables:
        files.touch(database, Access.WRITE, deed)
    else:
        files.change_existing(database, deed)
