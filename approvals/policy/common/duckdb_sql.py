"""Reads SQL for DuckDB, in which a table may be a file or a URL.

What it does not know is a finding: DuckDB fetches an extension for a name that it lacks.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from approvals.policy.common import places
from approvals.policy.common.files import Access, Files
from approvals.policy.common.sql import MEMORY, check_effect, flag_unread
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, NAME, OPAQUE, UNUSED, fill, from_glob, quote

_SPACE = r"\s\u200b-\u200f\u2060\ufeff"
_LETTER = rf"[^\x00-/:-@\[-^`{{-\x7f{_SPACE}]"
_ESCAPED = r"(?:[^'\\]|\\.|'')*+"
_TOKEN = re.compile(
    rf"""(?P<skipped>[{_SPACE}]+|--[^\n\r]*)
    | (?P<comment>/\*)
    | (?P<unread>[eE]'{_ESCAPED}'(?:[{_SPACE}]|--[^\n\r]*+)*+'|[uU]&['"])
    | [eE]'(?P<escaped>{_ESCAPED})'
    | '(?P<text>(?:[^']|'')*+)'
    | (?P<name>"(?:[^"]|"")*+"|`(?:[^`]|``)*+`)
    | (?P<dollars>\$(?!\d){_LETTER}*+\$)
    | (?P<parameter>\?\d*|\$\d+|\${_LETTER}+)
    | (?P<number>\d[\d_]*+(?:[eE]\d+)?)
    | (?P<word>{_LETTER}(?:{_LETTER}|\$)*+)
    | (?P<mark>.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_ESCAPES = {"''": "'", r"\'": "'", r"\n": "\n", r"\r": "\r", r"\t": "\t"}
_ESCAPE = re.compile(r"''|\\.", re.DOTALL)
_LEADS_AWAY = re.compile(rf"[/{OPAQUE}]|~(/|$)|file:|(.*/)?\.\.(/|$)", re.DOTALL)
_SERVICE = re.compile(r"[A-Za-z_]{2,}:")

_QUERIES = expand(
    """select from with values table describe desc show summarize pivot unpivot pivot_wider
    pivot_longer call ("""
)
_CHANGES = expand("create insert update delete drop alter truncate merge comment")
_HARMLESS = expand(
    """begin start commit end rollback abort checkpoint force analyze analyse detach deallocate
    execute use copy vacuum"""
)
_OBJECTS = expand("table view macro function sequence type schema index")
_MODIFIERS = expand("or replace temp temporary unique recursive persistent local")
_BEFORE_A_TABLE = (_QUERIES | {"join", "using"}) - {"select", "with", "values", "("}
_AFTER_THE_TABLES = expand("select where group having order window qualify returning")
_TAKE_A_FROM = expand("extract trim substring overlay")
_BEFORE_NO_VALUES = _QUERIES | expand("join using lateral only copy to")
_OPERATORS = expand("= < > ! ~ | like ilike glob in between")
_BEFORE_A_VALUE = _OPERATORS | expand("and when then else default")
_TAKE_A_SIGN = expand("delim delimiter sep separator quote escape null nullstr")
_READERS = re.compile(
    r"read_(csv|(nd)?json(_objects)?)(_auto)?|read_(parquet|text|blob|duckdb|xlsx)|sniff_csv"
    r"|parquet_(scan|schema|(file_|kv_|full_)?metadata)|glob"
)
_TABLE_FUNCTIONS = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|json_(each|tree)|summary|checkpoint|values|lateral"
    r"|pragma_(table_info|show|version|database_size|storage_info)|pg_timezone_names"
    r"|duckdb_(columns|constraints|databases|extensions|functions|indexes|keywords|memory|schemas"
    r"|sequences|tables|types|variables|views)"
)
_SECRETS = expand("getenv duckdb_secrets which_secret")
_RUN_TEXT = expand("query json_execute_serialized_sql")
_TAKE_VALUES = expand("unnest repeat repeat_row json_each json_tree")
_BUILT_IN = expand("json parquet icu core_functions")
_SETTINGS = expand(
    """threads worker_threads {memory_limit,max_memory} max_temp_directory_size timezone calendar
    {enable,disable}_{progress_bar,print_progress_bar,object_cache} enable_progress_bar_print
    preserve_{insertion_order,identifier_case} default_{order,null_order,collation} pivot_limit
    integer_division pandas_analyze_sample max_expression_depth explain_output access_mode variable
    enable_external_access table_info show show_{tables,tables_expanded,databases} version
    database_{list,size} storage_info functions collations platform"""
)
_MAKE_A_FOLDER = expand("partition_by per_thread_output file_size_bytes row_groups_per_file")


class _Token(NamedTuple):
    kind: str
    text: str
    key: str = ""  # a bare word in lower case, or a mark


_END = _Token("end", "")


@dataclass
class Attached:
    """The other databases that a program's statements may change."""

    paths: set[str] = field(default_factory=set)
    is_default: bool = False  # after `USE`, a table's name need not say where it is


def check_duckdb(
    files: Files, sql: str, database: str | None, attached: Attached, parameters: Collection[str]
) -> None:
    """`database` is as for `check_sql`. Any placeholder may be any of the `parameters`."""
    files.report.spend(len(sql) // 3)
    if OPAQUE in sql:
        flag_unread(files)
        return
    tokens = _joined(_tokens(sql))
    if any(token.kind == "unread" for token in tokens):  # its escapes decide where it ends
        flag_unread(files)
        return
    for is_gap, statement in groupby(tokens, key=lambda token: token.key == ";"):
        if not is_gap:
            _Statement(files, list(statement), parameters).check(database, attached)


def open_database(files: Files, target: str) -> str:
    """Judges what `connect` or `ATTACH` is given. Gives its path, or `MEMORY`."""
    target = re.sub(r"^(duckdb|sqlite):", "", target)
    if not target or target.startswith((MEMORY, ":default:")):
        return MEMORY
    if _SERVICE.match(target) and not target.startswith("file:"):
        files.report.flag(Category.NETWORK, "Connects to a database server.")
        return MEMORY
    files.touch(target, Access.LOOK)
    return target


def check_setting(files: Files, name: str, value: str) -> None:
    if name.lower() == "temp_directory":
        files.touch(value, Access.LOOK)
    elif name.lower() not in _SETTINGS:
        _flag_unlisted(files, name)


def _check_extension(files: Files, verb: str, name: str) -> None:
    if name.lower() in _BUILT_IN:
        return
    category = Category.INSTALL if verb == "install" else Category.DYNAMIC_CODE
    files.report.flag(category, f"Has DuckDB {verb} the extension {quote(name)}.")


def check_output(files: Files, path: str, options: Collection[str]) -> None:
    files.touch(path, Access.WRITE)
    if _MAKE_A_FOLDER.intersection(options) and any("overwrite" in each for each in options):
        files.touch(f"{path}/{NAME}", Access.WRITE)


def _flag_unlisted(files: Files, name: str) -> None:
    message = f"Gives DuckDB {quote(name)}, which is not on the allowlist."
    files.report.flag(Category.UNRECOGNISED, message)


def _tokens(sql: str) -> Iterator[_Token]:
    position = 0
    while found := _TOKEN.match(sql, position):
        kind, position = found.lastgroup or "", found.end()
        text = found[kind]
        if kind == "comment":
            position = _end_of_comment(sql, position)
        elif kind == "dollars":
            end = sql.find(text, position)
            end = len(sql) if end < 0 else end
            yield _Token("text", sql[position:end])
            position = end + len(text)
        elif kind == "text":
            yield _Token(kind, text.replace("''", "'"))
        elif kind == "escaped":
            text = _ESCAPE.sub(lambda escape: _ESCAPES.get(escape[0], OPAQUE), text)
            yield _Token("text", OPAQUE if OPAQUE in text else text)
        elif kind == "name":
            yield _Token(kind, text[1:-1])
        elif kind == "mark" and text in "'\"`":
            return  # never closed, so DuckDB runs nothing from here on
        elif kind != "skipped":
            yield _Token(kind, text, text.lower())


def _joined(tokens: Iterator[_Token]) -> list[_Token]:
    """DuckDB may join strings that follow each other, depending on what is between them."""
    joined: list[_Token] = []
    for token in tokens:
        if joined and token.kind == joined[-1].kind == "text":
            joined[-1] = _Token("text", OPAQUE)
        else:
            joined.append(token)
    return joined


def _end_of_comment(sql: str, start: int) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)


@dataclass
class _Level:
    """What is between one pair of brackets."""

    opener: str = ""  # the word before it
    lists_tables: bool = False
    is_copying: bool = False
    holds_values: bool = False  # a list of values, or a scalar function's arguments
    holds_options: bool = False  # a table function's arguments, where `=` compares nothing


class _Statement:
    def __init__(self, files: Files, tokens: list[_Token], parameters: Collection[str]) -> None:
        self.files, self.tokens, self.parameters = files, tokens, parameters
        self.keys = {token.key for token in tokens}
        self.loads_rows = False
        self.table_calls: set[int] = set()  # where the name of each table function is

    def at(self, index: int) -> _Token:
        return self.tokens[index] if 0 <= index < len(self.tokens) else _END

    def check(self, database: str | None, attached: Attached) -> None:
        self.tokens = self.tokens[self._start() :]
        verb = self.at(0).key
        if verb in ("install", "load") or (verb, self.at(1).key) == ("force", "install"):
            name = " ".join(token.text for token in self.tokens[1:])
            _check_extension(self.files, verb.replace("force", "install"), name)
            return
        self._check_tables()
        if verb in _QUERIES or verb in _CHANGES or self.loads_rows:
            self._check_effect(database, attached)
        elif verb == "attach":
            self._attach(attached)
        elif verb in ("set", "reset", "pragma"):
            at = 2 if self.at(1).key in ("global", "session", "local") else 1
            value = self.at(at + 2).text if len(self.tokens) == at + 3 else OPAQUE
            check_setting(self.files, self.at(at).text, value)
        elif verb == "export":
            self.files.touch(f"{self._only_text()}/{NAME}", Access.WRITE)
        elif verb == "import" or DATA in verb[:1] or NAME in verb[:1]:
            flag_unread(self.files)
        elif verb not in _HARMLESS and not verb.startswith(UNUSED):
            _flag_unlisted(self.files, self.at(0).text)
        elif verb == "vacuum" and "into" in self.keys:  # an untraced connection may be SQLite's
            self.files.touch(self._only_text(), Access.WRITE)
        attached.is_default |= verb == "use"

    def _start(self) -> int:
        """`EXPLAIN ANALYZE` and `PREPARE` lead to a statement that may run."""
        at = 0
        while (key := self.at(at).key) in ("explain", "prepare"):
            if key == "prepare":
                at += 3
                continue
            at += 2 if self.at(at + 1).key in ("analyze", "analyse") else 1
            if self.at(at).key == "(" and self.at(at + 1).key not in _QUERIES:
                while self.at(at).key != ")" and at < len(self.tokens):
                    at += 1
                at += 1
        return at

    def _only_text(self) -> str:
        texts = [token.text for token in self.tokens if token.kind == "text"]
        return texts[0] if len(texts) == 1 else OPAQUE

    def _check_tables(self) -> None:
        levels, is_table = [_Level()], False
        for index, token in enumerate(self.tokens):
            key, before = token.key, self.at(index - 1).key
            if token.kind in ("word", "name") and self.at(index + 1).key == "(":
                self._check_call(index, is_table and key not in _QUERIES)
            if token.kind in ("text", "name") and not self._is_value(index, levels[-1]):
                self._check_stray(token.text)
            if key in ("(", "[", "{"):
                is_table &= key == "("
                levels.append(self._open(index, levels[-1], is_table))
            elif key in (")", "]", "}"):
                is_table = False
                del levels[max(1, len(levels) - 1) :]
            elif before == "." and self.at(index - 2).kind != "number":
                is_table = False  # a part of a name, whatever it spells
            else:
                is_table = self._take(index, levels[-1], is_table)

    def _open(self, index: int, outer: _Level, is_table: bool) -> _Level:
        before = self.at(index - 1)
        level = _Level(before.key, lists_tables=is_table)
        if index - 1 in self.table_calls or self.at(0).key in ("pragma", "execute"):
            level.holds_options = True
        elif before.kind == "word" and before.key not in _BEFORE_NO_VALUES:
            level.holds_values = not is_table
        elif not is_table:
            level.holds_values = outer.holds_values or self.at(index).key != "("
            level.holds_values &= not outer.holds_options
        return level

    def _is_value(self, index: int, level: _Level) -> bool:
        before, after = self.at(index - 1).key, self.at(index + 1).key
        option = self.at(index - 2).key if before == "=" else before
        if level.holds_values or (option in _TAKE_A_SIGN and len(self.at(index).text) == 1):
            return True
        is_operand = before in _BEFORE_A_VALUE or after in _OPERATORS or self._compares(index - 1)
        return is_operand and not level.holds_options

    def _compares(self, index: int) -> bool:
        """Whether it is the last word of `IS DISTINCT FROM`."""
        first, second, third = (self.at(index - back).key for back in (2, 1, 0))
        return first in ("is", "not") and (second, third) == ("distinct", "from")

    def _check_stray(self, text: str) -> None:
        """DuckDB's grammar has more places for a file than this reader knows."""
        if _LEADS_AWAY.match(text) or places.REMOTE.match(text):
            self.files.touch(from_glob(text), Access.LOOK)

    def _take(self, index: int, level: _Level, is_table: bool) -> bool:
        """Judges a token that may stand where a table does. Gives whether the next one does."""
        key, before = self.at(index).key, self.at(index - 1).key
        level.holds_values = key == "values" or (level.holds_values and key != "select")
        if key == "copy" and (before in ("(", ")") or not index):
            level.is_copying, level.holds_values = True, False
            self._check_source(index + 1 + (self.at(index + 1).key == "binary"))
        elif level.is_copying and key in ("to", "from"):
            level.is_copying = False
            self._check_copy(index)
        elif key in _BEFORE_A_TABLE and self._starts_tables(index, level):
            level.lists_tables |= key in ("from", "join", "using")
            level.holds_values = False
            return True
        elif key in _AFTER_THE_TABLES or (before, key) in (("(", "values"), ("update", "set")):
            level.lists_tables = False
        elif key == ",":
            return level.lists_tables
        elif is_table and (key in (":", "lateral", "only") or self.at(index + 1).key == ":"):
            return True  # `FROM alias: table`
        elif is_table:
            self._check_table(index)
        elif key == "filename_pattern":  # it names the files in a folder that `COPY` makes
            for name in self._paths_at(index + 1, ", )"):
                self.files.touch(name, Access.LOOK)
        return False

    def _starts_tables(self, index: int, level: _Level) -> bool:
        key, before = self.at(index).key, self.at(index - 1).key
        if key == "from":
            is_comparison = self._compares(index)
            return not is_comparison and (before == "(" or level.opener not in _TAKE_A_FROM)
        if key == "using":
            return not self.keys.isdisjoint(("delete", "merge"))
        if "pivot" in key and self.at(index + 1).key == "(":  # `FROM t PIVOT (sum(a) FOR …`
            return self.at(index + 3).key != "("
        return key not in ("desc", "call") or not index or before == "("

    def _name_at(self, index: int) -> tuple[str, int]:
        """A dotted name, which may be a file's, and the index of its last part."""
        parts = [self.at(index).text]
        while self.at(index + 1).key == "." and self.at(index + 2) is not _END:
            index += 2
            parts.append(self.at(index).text)
        return ".".join(parts), index

    def _check_table(self, index: int) -> None:
        _, last = self._name_at(index)
        if self.at(last + 1).key == "(" and self.at(index).kind != "text":
            if last > index and self.at(index - 1).key != "table":
                self._check_call(last, is_table=True)
        else:
            self._check_source(index)

    def _check_source(self, index: int) -> None:
        name, _ = self._name_at(index)
        is_file = re.search("[./:]", name) and fill(name, "").strip(".")
        if self.at(index).kind == "text" or is_file:
            self.files.touch(from_glob(name), Access.READ)

    def _check_call(self, index: int, is_table: bool) -> None:
        name = self.at(index).text.lower()
        before = self.at(index - 1).key
        if is_table and name not in _TAKE_VALUES:
            self.table_calls.add(index)
        if name == "json_serialize_plan":  # a scalar function that opens what its query names
            flag_unread(self.files)
        elif name in _SECRETS:
            message = f"Has DuckDB read the environment or its secrets, with {quote(name)}."
            self.files.report.flag(Category.ENVIRONMENT, message)
        elif _READERS.fullmatch(name) and (is_table or name != "glob"):
            for path in self._paths_at(index + 2, ", )"):
                self.files.touch(from_glob(path), Access.LOOK if name == "glob" else Access.READ)
        elif not is_table or before == "table" or name in ("if", "sample", "only"):
            return
        elif name in _RUN_TEXT:
            flag_unread(self.files)
        elif not _TABLE_FUNCTIONS.fullmatch(name):
            _flag_unlisted(self.files, name)

    def _paths_at(self, index: int, ends: str) -> list[str]:
        """A text, a placeholder or a list of those. Anything else is only known at run time."""
        paths: list[str] = []
        is_list = self.at(index).key == "["
        index += is_list
        while (token := self.at(index)).kind in ("text", "name", "parameter"):
            paths += self.parameters or [DATA] if token.kind == "parameter" else [token.text]
            index += 1
            if not is_list or self.at(index).key != ",":
                break
            index += 1
        is_closed = not is_list or self.at(index).key == "]"
        after = self.at(index + is_list)
        is_over = after is _END or after.key in ends.split()
        return paths if paths and is_closed and is_over else [OPAQUE]

    def _check_copy(self, index: int) -> None:
        is_load = self.at(index).key == "from"
        self.loads_rows |= is_load
        for path in self._paths_at(index + 1, "( ) with delimiter csv header"):
            if is_load:
                self.files.touch(from_glob(path), Access.READ)
            else:
                check_output(self.files, path, self.keys)

    def _attach(self, attached: Attached) -> None:
        at = next((n for n, token in enumerate(self.tokens) if token.kind == "text"), 0)
        is_plain = all(token.kind == "word" for token in self.tokens[:at])
        (target,) = self._paths_at(at, "as (") if is_plain else [OPAQUE]
        kinds = {self.at(n + 1).text.lower() for n, t in enumerate(self.tokens) if t.key == "type"}
        if kinds - {"duckdb", "sqlite"}:
            self.files.report.flag(Category.NETWORK, "Connects to a database server.")
        elif (path := open_database(self.files, target)) != MEMORY:
            attached.paths.add(path)

    def _check_effect(self, database: str | None, attached: Attached) -> None:
        words = [token.key for token in self.tokens[1:6] if token.key not in _MODIFIERS]
        verb = self.at(0).key
        if verb == "create" and _OBJECTS.isdisjoint(words[:1]):
            if words[:1] == ["secret"]:
                self.files.report.flag(Category.ENVIRONMENT, "Gives DuckDB credentials.")
            else:
                _flag_unlisted(self.files, " ".join([verb, *words[:1]]))
            return
        plain = " ".join(t.key or ("_" + t.text.lower()) * (t.kind == "name") for t in self.tokens)
        plain = plain.replace(" . ", ".")
        if self.loads_rows:
            plain = f"insert into {plain.partition(' ')[2]}"
        elif verb in _QUERIES:
            plain = f"select {plain}"
        # Only a name with a dot in it reaches an attached database. It comes before any query.
        target = re.split(r" (?:as|select|set|using|where|values|on|\() ", plain, maxsplit=1)[0]
        is_far = attached.is_default or "." in target or verb == "with"
        for each in [database, *sorted(attached.paths if is_far else ())]:
            check_effect(self.files, plain, each)
