"""SQLite, which is a file, SQLAlchemy on top of it, and the clients of database servers."""

from functools import partial

from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA
from approvals.policy.python.engine import embedded, registry
from approvals.policy.python.engine.embedded import STATEMENT
from approvals.policy.python.model.kinds import DATABASE, Handle, Named, Partial, Table
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

registry.ORDINARY.add("sqlite3")
registry.NETWORK.names.add("redis pymongo psycopg psycopg2 pymysql mysql pyodbc")
registry.NETWORK.names.add("snowflake elasticsearch adbc_driver_*")
registry.INTERNALS.attributes.add("load_extension enable_load_extension")
registry.CLASSES.add(r"sqlite3\.(Connection|Cursor)", lambda values: values)
registry.COLUMNS.add("execute scalar")

registry.ORDINARY.add(
    """sqlalchemy.{create_engine,engine.create_engine,inspect,exc,MetaData,Table,Column,Index}
    sqlalchemy.{ForeignKey,UniqueConstraint,PrimaryKeyConstraint,CheckConstraint}
    sqlalchemy{,.sql}.{text,select,insert,update,delete,func,and_,or_,not_,asc,desc,case,cast}
    sqlalchemy{,.sql}.{distinct,between,bindparam,literal,column,extract,union,union_all,exists}
    sqlalchemy{,.types}.{Integer,BigInteger,SmallInteger,Float,Double,Numeric,String,Text,Unicode}
    sqlalchemy{,.types}.{Boolean,Date,DateTime,Time,LargeBinary,JSON,INTEGER,BIGINT,REAL,FLOAT}
    sqlalchemy{,.types}.{NUMERIC,DECIMAL,TEXT,VARCHAR,NVARCHAR,CHAR,BOOLEAN,DATE,DATETIME,TIMESTAMP}
    sqlalchemy{,.pool}.{StaticPool,NullPool} sqlalchemy.orm.{Session,sessionmaker}
    sqlalchemy{,.engine}.{Engine,Connection}"""
)
registry.CLOSED.add("sqlalchemy{,.engine}.{Engine,Connection}.* sqlalchemy.orm.Session.*")
registry.NETWORK.names.add(
    "sqlalchemy.{engine_from_config,create_pool_from_url,dialects,ext.asyncio}"
)
registry.DESERIALISATION.names.add("sqlalchemy.{PickleType,types.PickleType,ext.serializer}")
# A mapped class's annotations and relationships may be text, which the ORM evaluates.
registry.UNSEEN_CODE.names.add("sqlalchemy.{orm,ext.declarative}.*")
registry.INSTALLED.add("sqlalchemy greenlet")

_TABLE = "sql-table"
# The others can load plugins or replace the address.
_ENGINE_OPTIONS = expand(
    "url echo future isolation_level poolclass pool_{pre_ping,size,recycle} connect_args"
)
_STATEMENTS = {
    "select": "select",
    "insert": "insert into {}",
    "update": "update {}",
    "delete": "delete from {}",
}
_GIVE_A_CONNECTION = expand(
    """cursor execute connect begin raw_connection connection execution_options query filter
    filter_by"""
)


@registry.CHECKED_CALLS.on("sqlite3.{connect,Connection,dbapi2.connect}")
def _connect(scope: Scope, call: Call) -> Values:
    return frozenset(embedded.open_sqlite(scope, text_of(each)) for each in call.get(0, "database"))


@registry.CHECKED_CALLS.on("sqlalchemy{,.engine}.create_engine")
def _create_engine(scope: Scope, call: Call) -> Values:
    scope.program.checks += 1
    is_plain = all(
        isinstance(table, Table) and table.keys <= {"check_same_thread", "timeout"}
        for table in call.keywords.get("connect_args", NOTHING)
    )
    if not is_plain or call.double_starred or not call.keywords.keys() <= _ENGINE_OPTIONS:
        scope.flag(Category.NETWORK, "Connects to a database server.")
    return frozenset(embedded.open_url(scope, text_of(url)) for url in call.get(0, "url"))


@registry.CALLS.on("sqlalchemy.orm.Session")
def _open_session(scope: Scope, call: Call) -> Values:
    scope.escape_arguments(call)
    return call.get(0, "bind")


@registry.CALLS.on("sqlalchemy.orm.sessionmaker")
def _make_sessions(scope: Scope, call: Call) -> Values:
    return one(Partial(one(Named("sqlalchemy.orm.Session")), call))


@registry.OBJECTS.on(DATABASE)
def _call_method(scope: Scope, database: Handle, name: str, call: Call) -> Values:
    if name.startswith(("exec", "scalar")) and name != "execution_options":
        embedded.check_query(scope, _statement_in(call), one(database))
    elif name in ("update", "delete"):  # of a session's query
        embedded.check_query(scope, one(name), one(database))
    elif name == "backup":
        embedded.check_query(scope, one("create database"), call.get(0, "target"))
    scope.escape_arguments(call)
    return one(database) if name in _GIVE_A_CONNECTION else UNKNOWN


@registry.METHODS.on("execute executemany executescript exec_driver_sql scalar scalars")
def _execute(scope: Scope, call: Call) -> None:
    embedded.check_query(scope, _statement_in(call), UNKNOWN, call.get(1, "parameters"))


def _statement_in(call: Call) -> Values:
    return call.get(0, "statement", "query")


@registry.CALLS.on("sqlalchemy{,.sql}.text")
def _text(scope: Scope, call: Call) -> Values:
    return frozenset(Handle(STATEMENT, text_of(sql)) for sql in call.get(0, "text"))


@registry.CALLS.on("sqlalchemy.Table")
def _table(scope: Scope, call: Call) -> Values:
    scope.escape_arguments(call)
    return frozenset(Handle(_TABLE, text_of(name)) for name in call.get(0, "name"))


def _build(verb: str, scope: Scope, call: Call) -> Values:
    """SQLite runs one statement at a time, so what is added to one cannot change its kind."""
    scope.escape_arguments(call)
    return frozenset(
        Handle(STATEMENT, _STATEMENTS[verb].format(_name_of(table)))
        for table in call.get(0, "table") or UNKNOWN
    )


def _name_of(table: object) -> str:
    if isinstance(table, Handle) and table.kind == _TABLE and table.path.isidentifier():
        return table.path
    return DATA


for verb in _STATEMENTS:
    registry.CALLS.add(f"sqlalchemy{{,.sql}}.{verb}", partial(_build, verb))


@registry.OBJECTS.on(STATEMENT)
def _refine(scope: Scope, statement: Handle, name: str, call: Call) -> Values:
    scope.escape_arguments(call)
    return one(statement)


@registry.OBJECTS.on(_TABLE)
def _call_table_method(scope: Scope, table: Handle, name: str, call: Call) -> Values:
    if name in _STATEMENTS:
        return _build(name, scope, call.with_positional([one(table), *call.positional]))
    if name in ("create", "drop"):
        embedded.check_query(scope, one(f"{name} table {_name_of(table)}"), call.get(0, "bind"))
    return scope.escape_arguments(call)


@registry.METHODS.on("create_all")
def _create_all(scope: Scope, call: Call) -> None:
    embedded.check_query(scope, one(f"create table {DATA}"), call.get(0, "bind"))


@registry.METHODS.on("drop_all")
def _drop_all(scope: Scope, call: Call) -> None:
    embedded.check_query(scope, one(f"drop table if exists {DATA}"), call.get(0, "bind"))
