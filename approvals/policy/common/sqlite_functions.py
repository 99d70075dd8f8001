"""The functions that the `sqlite3` command may call: those that only work out a value.

They are picked from its `pragma_function_list` and `pragma_module_list`. Full-text tables are left
out, because their settings name functions for them to call.
"""

import re
from collections.abc import Iterator

from approvals.policy.common.wordlists import expand

_FUNCTIONS = expand(
    """avg count group_concat max min sum total cume_dist {,dense_,percent_}rank lag lead ntile
    {first,last,nth}_value row_number date datetime julianday strftime time unixepoch
    abs {,a}{cos,sin,tan}{,h} atan2 ceil ceiling degrees exp floor ln log log10 log2 mod pi pow
    power radians random round sign sqrt trunc char format glob hex instr length like lower
    {,l,r}trim printf quote regexp regexpi replace soundex substr substring unicode upper
    coalesce ifnull iif nullif likelihood likely unlikely typeof subtype randomblob zeroblob
    changes total_changes last_insert_rowid sqlite_{version,source_id,compileoption_get}
    sqlite_compileoption_used json json_{array,array_length,extract,group_array,group_object}
    json_{insert,object,patch,quote,remove,replace,set,type,valid,each,tree} generate_series
    decimal decimal_{add,cmp,mul,sub,sum} ieee754 ieee754_{exponent,mantissa,from_blob,to_blob}
    sha3 lsmode sqlar_{compress,uncompress} dbstat rtree rtree_i32
    pragma_{table_info,table_xinfo,table_list,index_info,index_xinfo,index_list,foreign_key_list}"""
)
# Other words that a bracket may follow.
_SYNTAX = expand(
    """all and as between by case cast check conflict default distinct else escape except exists
    filter from having in intersect into is join key limit materialized not offset on or over
    references returning select set table then union unique using values view when where with
    {,n}{,var}char character varying varchar2 text {,tiny,small,medium,big}int integer number
    numeric real float double precision timestamp {,var}binary blob bit"""
)
_WORD = re.compile(r"[\w$\x80-\U0010ffff]+")
_TOKEN = re.compile(rf"{_WORD.pattern}|\S")
_BEFORE_A_NAME = expand("table view into references exists pragma")


def unlisted_calls(statement: str) -> Iterator[str]:
    """Takes one statement in lower case, with no comments or strings, and `_a` for `"a"`."""
    tokens = ["", "", "", *_TOKEN.findall(statement)]
    is_index = tokens[3:5] == ["create", "index"] or tokens[3:6] == ["create", "unique", "index"]
    for at, word in enumerate(tokens[:-1]):
        name = word.removeprefix("_")
        if tokens[at + 1] != "(" or name in _FUNCTIONS or name in _SYNTAX or not _WORD.match(word):
            continue
        before = tokens[at - 3] if tokens[at - 1] == "." else tokens[at - 1]
        is_named = before in _BEFORE_A_NAME or (is_index and before == "on")
        if not is_named and not _names_a_query(tokens, at + 2):
            yield name


def _names_a_query(tokens: list[str], at: int) -> bool:
    """Whether these are the columns in `WITH name(a, b) AS (SELECT …`."""
    while at < len(tokens) and tokens[at] not in ("(", ")"):
        at += 1
    rest = " ".join(tokens[at : at + 6]) + " "
    return bool(re.match(r"\) as (not )?(materialized )?\( (select|values|with) ", rest))
