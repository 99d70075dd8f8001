"""SQLite, which is a file, and the clients of database servers."""

import re

from approvals.policy.common.files import Access
from approvals.policy.common.sql import MEMORY
from approvals.policy.findings import Category
from approvals.policy.patterns import UNUSED
from approvals.policy.python.engine import embedded, file_calls, registry
from approvals.policy.python.model.kinds import DATABASE, Handle
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import UNKNOWN, Call, Values, one

registry.ORDINARY.add("sqlite3")
registry.UNVETTED.add("sqlalchemy.{create_engine,text}")
registry.NETWORK.names.add("redis pymongo psycopg psycopg2 pymysql mysql pyodbc sqlalchemy")
registry.NETWORK.names.add("snowflake elasticsearch")
registry.INTERNALS.attributes.add("load_extension enable_load_extension")
registry.CLASSES.add(r"sqlite3\.(Connection|Cursor)", lambda values: values)
registry.CALLS.add("sqlalchemy.text", lambda scope, call: call.get(0))
registry.COLUMNS.add("execute scalar")

_SQLITE_URL = re.compile(r"sqlite://(?:/([^?]*))?")


@registry.CHECKED_CALLS.on("sqlite3.{connect,Connection,dbapi2.connect}")
def _connect(scope: Scope, call: Call) -> Values:
    found = set()
    for target in map(text_of, call.get(0, "database")):
        path = target.removeprefix("file:").partition("?")[0]
        if path in (MEMORY, "") or "mode=memory" in target:
            path = MEMORY
        else:
            file_calls.touch(scope, one(path), Access.LOOK)
        found.add(Handle(DATABASE, path))
    return frozenset(found)


@registry.CHECKED_CALLS.on("sqlalchemy.create_engine")
def _create_engine(scope: Scope, call: Call) -> Values | None:
    """SQLAlchemy, for SQLite only. Its other options can load plugins or replace the address."""
    scope.program.checks += 1
    found = [_SQLITE_URL.fullmatch(text_of(url)) for url in call.get(0) - {UNUSED}]
    if not all(found) or call.double_starred or not call.keywords.keys() <= {"echo", "future"}:
        scope.flag(Category.NETWORK, "Connects to a database server.")
    return _connect(scope, Call([frozenset(url[1] or "" for url in found if url)]))


@registry.OBJECTS.on(DATABASE)
def _call_method(scope: Scope, database: Handle, name: str, call: Call) -> Values:
    if name.startswith(("exec", "scalar")):
        embedded.check_query(scope, call.get(0), one(database))
    elif name == "backup":
        embedded.check_query(scope, one("create database"), call.get(0, "target"))
    scope.escape_arguments(call)
    return one(database) if name in ("cursor", "execute", "connect", "begin") else UNKNOWN


@registry.METHODS.on("execute executemany executescript exec_driver_sql scalar scalars")
def _execute(scope: Scope, call: Call) -> None:
    embedded.check_query(scope, call.get(0), UNKNOWN)
