"""DuckDB. A connection and its relations are one kind of handle, and the module acts as one too."""

from functools import partial

from approvals.policy.common import duckdb_sql
from approvals.policy.common.files import Access
from approvals.policy.common.sql import MEMORY
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, from_glob
from approvals.policy.python.engine import embedded, file_calls, registry
from approvals.policy.python.engine.embedded import DUCKDB
from approvals.policy.python.model.kinds import FilePath, Handle, Table
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import join
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

_RUN = expand("execute executemany sql query from_query query_df query_appender")
_READ = expand("read_{csv,json,parquet} from_{csv_auto,parquet}")
_WRITE = expand("{to,write}_{csv,parquet}")
_CHANGE = {
    **dict.fromkeys(expand("create to_table create_view to_view"), "create table"),
    **dict.fromkeys(expand("append appender insert insert_into update"), "insert into"),
}
_FETCH = expand(
    """df to_df pl arrow torch tf to_dicts iter_rows to_arrow_{table,reader} columns types dtypes
    shape description fetch{all,one,many,df,numpy,_df,_df_chunk,_arrow_table,_record_batch} show
    explain sql_query"""
)
# Their text is a name or a value. That of any other method may be a part of a query.
_TAKE_NO_SQL = expand("register unregister create_function values set_alias close")
_ON_THE_MODULE = (_RUN | _READ | _FETCH | _TAKE_NO_SQL) | expand(
    """table view from_{df,arrow} write_csv append begin commit rollback cursor aggregate filter
    project order limit distinct SQLExpression sql_expr"""
)

registry.ORDINARY.add(
    f"""duckdb.{{{",".join(_ON_THE_MODULE)}}} duckdb.{{connect,sqltypes,typing,version,col,lit}}
    duckdb.{{Column,Constant,Star,Case,Function}}Expression duckdb.{{Error,ProgrammingError}}
    duckdb.{{Binder,Catalog,Constraint,Conversion,IO,InvalidInput,Parser}}Exception
    duckdb.DuckDBPy{{Connection,Relation}}"""
)
registry.CLOSED.add("duckdb.DuckDBPy{Connection,Relation}.*")
registry.INSTALLED.add("duckdb")
registry.INSTALL.attributes.add("install_extension")
registry.COLUMNS.add("sql")
registry.FILE_METHODS.reads("from_{csv_auto,parquet}")


@registry.MENTIONS.on(r"duckdb(\..*)?")
def _note(scope: Scope) -> None:
    scope.program.seen.add(DUCKDB)


@registry.CHECKED_CALLS.on("duckdb.connect")
def _connect(scope: Scope, call: Call) -> Values:
    files = scope.program.files
    scope.program.checks += 1
    for config in call.get(2, "config") - {None}:
        entries: dict[object, Values] = {DATA: UNKNOWN}
        if isinstance(config, Table) and not config.unplaced:
            entries = config.entries
        for name, values in entries.items():
            for value in values:
                duckdb_sql.check_setting(files, text_of(name), text_of(value))
    targets = call.get(0, "database") or one(MEMORY)
    return frozenset(Handle(DUCKDB, duckdb_sql.open_database(files, text_of(t))) for t in targets)


@registry.OBJECTS.on(DUCKDB)
def _call_method(scope: Scope, database: Handle, name: str, call: Call) -> Values:
    scope.escape_arguments(call)
    if name in _RUN:
        # A relation's `query` takes a name for the relation first.
        at = 2 if name == "query_df" else int(name == "query" and len(call.positional) == 2)
        parameters = call.get(at + 1, "parameters", "params")
        sql = call.get(at, "query", "sql_query", "dml")
        embedded.check_query(scope, sql, one(database), parameters)
    elif name in _READ:
        sources = embedded.leaves(scope, call.get(0, "path_or_buffer", "file_glob") or UNKNOWN)
        paths = (from_glob(text_of(s)) if isinstance(s, str | FilePath) else s for s in sources)
        file_calls.touch(scope, frozenset(paths), Access.READ)
    elif name in _WRITE:
        scope.program.checks += 1
        for path in call.get(0, "file_name", "filename"):
            duckdb_sql.check_output(scope.program.files, text_of(path), call.keywords)
    elif name in ("table", "view"):
        tables = (text_of(table) for table in call.get(0, "table_name", "view_name"))
        quoted = frozenset('from "{}"'.format(table.replace('"', "")) for table in tables)
        embedded.check_query(scope, quoted, one(database))
    elif name in ("table_function", "register_filesystem"):
        scope.flag(Category.UNRECOGNISED, registry.NOT_LISTED.sentence("Uses", name))
    elif name not in _FETCH and name not in _TAKE_NO_SQL:
        texts = [v for v in embedded.leaves(scope, join(call.everything())) if isinstance(v, str)]
        if name in _CHANGE:
            table = min((t for t in texts if t.replace(".", "").isidentifier()), default=DATA)
            embedded.check_query(scope, one(f"{_CHANGE[name]} {table}"), one(database))
        if name == "update" or name not in _CHANGE:
            embedded.check_query(scope, frozenset(f"select {t}" for t in texts), one(database))
    return UNKNOWN if name in _FETCH else one(database)


def _call_function(name: str, scope: Scope, call: Call) -> Values:
    if name == "write_csv":  # it takes the frame first
        scope.escape(call.get(0))
        call = call.with_positional(call.positional[1:])
    given = call.keywords.get("connection", NOTHING)
    databases = [each for each in given if isinstance(each, Handle)] or [Handle(DUCKDB, MEMORY)]
    return join(_call_method(scope, database, name, call) for database in databases)


for function in _ON_THE_MODULE:
    registry.CHECKED_CALLS.add(f"duckdb.{function}", partial(_call_function, function))


@registry.METHODS.on("sql from_query")
def _query_untraced(scope: Scope, call: Call) -> None:
    embedded.check_query(scope, call.get(0, "query"), UNKNOWN, call.get(None, "params"))
