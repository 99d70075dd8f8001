"""pandas."""

import re
from functools import partial

from approvals.policy.common.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, quote
from approvals.policy.python.engine import calls, embedded, file_calls, names, registry
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model.kinds import STREAM, Class, Handle, Instance
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import collection
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

registry.LIBRARIES.add("pandas")
registry.ORDINARY.add(
    """pandas.io.{formats.style,json.json_normalize,json.build_table_schema,stata.StataReader}
    pandas.util.hash_*
    pandas.core.{frame.DataFrame,series.Series,groupby.DataFrameGroupBy,groupby.SeriesGroupBy}
    pandas.io.stata.{StataWriter,StataWriter117,StataWriterUTF8} pandas.util.version.{Version,parse}
    pandas.core.nanops.nan*
    pandas.core.arrays.{ExtensionArray,IntegerArray,FloatingArray,BooleanArray,Categorical}"""
)
registry.CLOSED.add("pandas.{io,core,compat,util,conftest,test}")
registry.CLOSED.add("pandas.io.formats.style.Styler.{env,loader}")
registry.NETWORK.names.add("pandas.{read_gbq,io.common.urlopen}")
registry.PROCESS.names.add("pandas.{read_clipboard,io.clipboard}")
registry.UNSEEN_CODE.names.add("pandas.core.computation")
registry.DESERIALISATION.names.add("pandas.{read_hdf,HDFStore,io.pickle}")
registry.NETWORK.attributes.add("to_gbq")
registry.PROCESS.attributes.add("to_clipboard")
registry.DESERIALISATION.attributes.add("read_pickle")
registry.INTERNALS.attributes.add("from_custom_template")
registry.INTERNALS.attributes.add("template_{html,html_table,html_style,latex,string,typst}")
registry.IMPLIED.add("pd", "pandas")
registry.REEXPORTED.add("pandas pd", "pandas")
registry.SETTINGS.add("pandas.options.")
registry.CLASSES.add(r"pandas\.[\w.]*(DataFrame|Series)", lambda values: values)
registry.CONSUMING.add("pandas.{concat,DataFrame,Series}")
registry.COLUMNS.add("query eval")
# pandas has dropped this name for `io.StringIO`, so it can only raise an error.
registry.ORDINARY.add("pandas.compat.StringIO")
registry.CALLS.add("pandas.compat.StringIO", lambda scope, call: one(Handle()))
registry.FILE_CALLS.writes("pandas.to_pickle", position=1, pickles=True)
registry.FILE_CALLS.writes("pandas.io.stata.StataWriter{,117,UTF8}")
registry.FILE_METHODS.reads("read_{csv,table,fwf,excel,json,html}")
registry.FILE_METHODS.reads("read_{parquet,feather,orc,stata,sas,spss}")
registry.FILE_METHODS.writes("to_{csv,excel,json,html,parquet,feather,orc,stata}")
registry.FILE_METHODS.writes("to_{latex,markdown,string,hdf}")
registry.FILE_METHODS.writes("to_pickle", pickles=True)
registry.FILE_METHODS.reads("ExcelFile", opens=STREAM)
registry.FILE_METHODS.writes("ExcelWriter", opens=STREAM, appends=Access.UPDATE)

_BY_NAME = ("agg", "aggregate", "apply", "transform")
_STYLED = "styled tables"
# Two words in a row, or a word and a quotation, which no condition of pandas starts with.
_SQL = re.compile(
    r"""\A[\s(]*+(--|/\*|(?!not\b)\w++\s*+(?!(in|not|and|or|is)\b)[\w'"]|select\b)""", re.I
)


@registry.CHECKED_CALLS.on("pandas.{read_sql,read_sql_query}")
def _read_sql(scope: Scope, call: Call) -> None:
    given = call.get(0, "sql")
    tables = {name for name in given if isinstance(name, str) and name.isidentifier()}
    queries = (given - tables) | {f"select * from {table}" for table in tables}
    embedded.check_query(scope, queries, call.get(1, "con") or UNKNOWN, call.get(None, "params"))


@registry.CHECKED_CALLS.on("pandas.read_sql_table")
def _read_table(scope: Scope, call: Call) -> Values:
    embedded.check_query(scope, one("select"), call.get(1, "con"))
    return UNKNOWN


@registry.METHODS.on("to_sql")
def _to_sql(scope: Scope, call: Call) -> None:
    tables = (re.sub(rf"[^\w{DATA}]", "", text_of(table)) for table in call.get(0, "name"))
    embedded.check_query(scope, frozenset(f"create table {t}" for t in tables), call.get(1, "con"))


@registry.CHECKED_CALLS.on("pandas.eval")
@registry.METHODS.on("query eval")
def _eval(scope: Scope, call: Call) -> None:
    embedded.check_expression(scope, call.get(0, "expr"))
    if embedded.DUCKDB in scope.program.seen:  # its connections and relations have a `query` too
        texts = call.get(0, "query") | call.get(1, "sql_query")
        sql = frozenset(text for text in texts if isinstance(text, str) and _SQL.search(text))
        embedded.check_query(scope, sql, UNKNOWN)


def _use_xml(access: Access, scope: Scope, call: Call) -> None:
    file_calls.apply(scope, FileCall(access), call)
    if not call.keywords.get("stylesheet", NOTHING) <= {None}:
        scope.flag(Category.DYNAMIC_CODE, "Runs a style sheet, which can read and write files.")


registry.CHECKED_CALLS.add("pandas.read_xml", partial(_use_xml, Access.READ))
registry.METHODS.add("to_xml", partial(_use_xml, Access.WRITE))


@registry.METHODS.on(" ".join(_BY_NAME))
def _call_by_name(scope: Scope, call: Call) -> None:
    """pandas calls the method that a string names: `df.agg("to_csv", ...)`."""
    if "style" in call.get(0):
        _note_style(scope)
    for method in call.get(0):
        if method in names.WATCHED_METHODS and method not in _BY_NAME:
            calls.call_untraced_method(scope, text_of(method), Call([], call.keywords, UNKNOWN))


@registry.METHODS.on("pipe")
def _pipe(scope: Scope, call: Call) -> Values:
    if not call.positional:
        return scope.escape_arguments(call)
    scope.escape(scope.invoke(call.get(0), call.with_positional([UNKNOWN, *call.positional[1:]])))
    return UNKNOWN


@registry.METHODS.on("itertuples")
def _rows(scope: Scope, call: Call) -> Values:
    """Each row holds nothing but data, so any field may be looked up."""
    return collection(one(Instance(Class(NOTHING, {}))))


@registry.MENTIONS.on(r"pandas(\..*)?\.style.*")
def _note_style(scope: Scope) -> None:
    scope.program.seen.add(_STYLED)


@registry.ATTRIBUTES.on("style env loader")
def _check_styler(scope: Scope, name: str) -> None:
    """A styled table holds the Jinja environment that pandas renders it with."""
    if name == "style":
        _note_style(scope)
    elif _STYLED in scope.program.seen:
        message = f"Uses {quote(name)}, which may be the template engine of a styled table."
        scope.flag(Category.DYNAMIC_CODE, message)
