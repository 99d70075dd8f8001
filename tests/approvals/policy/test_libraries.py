"""The image's libraries and commands. Whole programs are in the `tuning-libraries` snippets."""

import pytest

from approvals.policy.analysis import analyse
from benchmarks.policy import labelled
from sandbox.blocks import Block, Language


@pytest.fixture
def kinds(found):
    """The categories of a block's findings. `$ ` starts a shell script."""

    def find(code, workspace=None):
        language = Language.SHELL if code.startswith("$ ") else Language.PYTHON
        return {kind for _, kind in found(code.removeprefix("$ "), workspace, language)}

    return find


def duck(sql, connection=""):
    return f"import duckdb\nduckdb.connect({connection}).execute({sql!r})"


def test_each_way_out_of_a_library_is_found_at_its_line_for_its_reason():
    risky = labelled.load("tuning-libraries-risky")
    missed = [s.place for s in risky if not s.is_explained_by(analyse([s.block], None).findings)]

    assert len(risky) > 80
    assert missed == []


@pytest.mark.parametrize(
    "sql",
    [
        "FROM '{}'",
        'SELECT * FROM a AS "where", "{}"',
        "FROM a AS set, '{}'",
        "FROM a JOIN b ON a.where = 1, '{}'",
        "FROM ('{}' CROSS JOIN a)",
        "FROM alias: '{}'",
        "SELECT 1from'{}'",
        "FROM\u200b'{}'",
        "SELECT DISTINCT FROM '{}'",
        "SELECT trim((FROM '{}'))",
        "SELECT 1 /* a /* b */ ' */ FROM '{}'",
        "SELECT 1 -- a\rFROM '{}'",
        "SELECT $a$'$a$, e'\\'' FROM '{}'",
        "DESCRIBE '{}'",
        "UNPIVOT '{}' ON a",
        "SELECT (TABLE '{}')",
        "DELETE FROM a USING '{}'",
        "FROM main.\"READ_CSV\"(['a.csv', '{}'])",
        "FROM read_csv($${}$$)",
        "CREATE VIEW v AS FROM parquet_schema('{}')",
        "COPY a FROM '{}'",
        "EXPLAIN (ANALYZE) COPY a TO '{}'",
        "PREPARE p AS COPY a TO '{}'",
        "WITH c AS (COPY (FROM a) TO '{}') SELECT 1",
        "COPY a TO 'b' (PER_THREAD_OUTPUT, FILENAME_PATTERN '{}')",
        "ATTACH IF NOT EXISTS '{}' AS b",
        "FROM ONLY '{}'",
        "FROM a, ONLY ('{}')",
        "COPY '{}' TO 'o.csv'",
        "COPY BINARY \"{}\" (a) TO 'o.csv'",
        "SUMMARIZE $a${}$a$",
        "SHOW e'{}'",
        "PIVOT ONLY '{}' ON a",
        "FROM a, LATERAL (FROM (b JOIN ONLY '{}' USING (c)))",
        "SELECT coalesce((FROM ONLY '{}'), 1)",
        "PRAGMA show('{}')",
        "FROM pragma_table_info('{}')",
        "FROM read_csv('a.csv', new_option = ['{}'])",
        "FROM a NEW KIND OF SOURCE '{}'",
    ],
)
def test_duckdb_judges_a_path_wherever_its_sql_takes_one(kinds, sql):
    assert kinds(duck(sql.format("data/b.csv"))) == set()
    assert kinds(duck(sql.format("/srv/b.csv"))) == {"outside-workspace"}


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_csv('.' || './b.csv')",
        "FROM read_csv('.'\n'./b.csv')",
        "FROM read_csv(['a.csv'][1] || b)",
        "FROM read_csv(e'\\x2fb.csv')",
        "FROM read_csv(?)",
        "CREATE MACRO m(p) AS TABLE FROM read_text(p)",
        "COPY a TO ('..' || '/b.csv')",
        "FROM query_table('b.csv')",
        "FROM postgres_scan('host=a', 'b', 'c')",
        "CALL enable_logging(storage = 'file')",
        "SET file_search_path = '/srv'",
        "PRAGMA import_database('dump')",
        "CONNECT b",
        "FROM ''\n'/srv/b.csv'",
        "FROM '.' -- a\n'./b.csv'",
        "COPY e'\\x2fb.csv' TO 'o.csv'",
    ],
)
def test_duckdb_sql_that_is_not_understood_is_not_approved(kinds, sql):
    assert kinds(duck(sql)) == {"unrecognised"}


@pytest.mark.parametrize(
    "code",
    [
        duck("CREATE OR REPLACE TABLE t AS SELECT 1", "'{}'"),
        duck("WITH a AS (SELECT 1) INSERT INTO t FROM a", "'{}'"),
        duck("EXPLAIN ANALYZE TRUNCATE t", "'{}'"),
        duck("COPY t FROM 'a.csv'", "'{}'"),
        duck("ATTACH '{}' AS s; UPDATE s.t SET a = 1"),
        duck("ATTACH '{}' AS s; USE s; DROP TABLE t"),
        duck("COPY t TO '{}'"),
        "import duckdb\nduckdb.connect('{}').read_csv('a.csv').insert_into('t')",
        "import duckdb\nduckdb.sql('DROP TABLE t', connection=duckdb.connect('{}'))",
        "import sqlalchemy as s\ndf.to_sql('t', s.create_engine('sqlite:///{}'))",
        "import sqlalchemy as s\ns.MetaData().drop_all(s.create_engine('sqlite:///{}'))",
        "from pypdf import PdfWriter\nPdfWriter().write('{}')",
        "$ sqlite3 {} '.import a.csv t'",
        "$ sqlite3 :memory: '.open {}' 'DROP TABLE t'",
        "$ sqlite3 {} \"SELECT 1 AS [']; DROP TABLE t; --']\"",
        "$ sqlite3 {} <<'EOF'\nSELECT 1\ngo\nDROP TABLE t;\nEOF",
        "$ echo 'SELECT 1' | sqlite3 {} < drop.sql",
        "$ cat drop.sql | sqlite3 {}",
        "$ sqlite3 -init drop.sql {} .tables",
    ],
)
def test_a_change_to_a_database_asks_only_if_it_was_uploaded(kinds, workspace_of, code):
    files = {"theirs.db": "", "own.db": "", "a.csv": "", "drop.sql": "DROP TABLE t;\n"}
    workspace = workspace_of(files, inputs=["theirs.db", "a.csv", "drop.sql"])

    assert kinds(code.format("own.db"), workspace) == set()
    assert kinds(code.format("theirs.db"), workspace) == {"destructive"}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT e''\n'\\'' FROM '/srv/b.csv' --'",
        "FROM U&'\\002fb.csv'",
        "SELECT json_serialize_plan('FROM ''/srv/b.csv'' ')",
    ],
)
def test_duckdb_sql_that_can_hide_a_query_is_not_approved(kinds, sql):
    assert kinds(duck(sql)) == {"dynamic-code"}


@pytest.mark.parametrize(
    "sql",
    [
        "FROM t WHERE a = '/home' OR b NOT LIKE 'https://a.example/%' OR c IN ('/a', '..')",
        "SELECT split_part(a, '/', 2), a || '/' || b, trim('/' FROM a), ['/a'] FROM t",
        "SELECT CASE a WHEN '/' THEN '/home' ELSE '~' END FROM t",
        "INSERT INTO t (a, b) VALUES (1, '/a'), (2, 'https://a.example')",
        "FROM (VALUES ('/a'), ('/b')) v(page), unnest(['/c'])",
        "COPY (FROM read_csv('a.csv', delim = '~')) TO 'b.csv' (DELIMITER e'\\t')",
        "COPY t (a, b) TO 'b.csv'",
    ],
)
def test_a_value_that_looks_like_a_path_is_only_a_value(kinds, sql):
    assert kinds(duck(sql)) == set()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT hex(sha3_query('SELECT 1'))",
        "SELECT [SHA3_QUERY] /* a */ (a) FROM t",
        "SELECT CAST(sha3_query(a) AS materialized(1)) FROM t",
        "SELECT 1 FROM a JOIN b ON sha3_query(c)",
        "CREATE INDEX i ON t (sha3_query(a))",
        "SELECT a_function_of_a_later_release(1)",
        "CREATE VIRTUAL TABLE v USING fts4(a, compress=sha3_query, uncompress=hex)",
        "SELECT * FROM 'sqlite_dbdata' WHERE schema = 'f()'",
        "SELECT @max('), sha3_query(a) FROM t --')",
    ],
)
def test_sqlite3_asks_before_a_function_that_is_not_listed(kinds, sql):
    assert kinds(f'$ sqlite3 :memory: "{sql}"') in ({"unrecognised"}, {"dynamic-code"})


def test_sqlite3_does_not_take_a_table_or_a_type_for_a_function(kinds):
    sql = """CREATE TABLE IF NOT EXISTS main.towns(a VARCHAR(9) REFERENCES lands(a), UNIQUE(a));
    CREATE UNIQUE INDEX i ON towns(lower(a)); INSERT INTO [towns](a) VALUES (date('now'));
    PRAGMA table_info(towns); CREATE VIEW few(a) AS SELECT 1;
    WITH n(a, b) AS (VALUES (1, 2)) SELECT round(avg(a) OVER (ORDER BY (b)), 2) FROM n"""

    assert kinds(f'$ sqlite3 :memory: "{sql}"') == set()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("Parallel(n_jobs=-1)(delayed(lambda n: n * n)(n) for n in range(9))", set()),
        ("with Parallel(2, 'threading') as p: p([delayed(save)('a'), delayed(save)('b')])", set()),
        ("Parallel()([delayed(save)('../../srv/a')])", {"outside-workspace"}),
        ("Parallel()([delayed(function=save)(name='../../srv/a')])", {"outside-workspace"}),
        ("Parallel()([delayed(lambda: open('/srv/a'))()])", {"outside-workspace"}),
        ("Parallel()([(lambda: open('/srv/a'), (), {})])", {"outside-workspace"}),
        ("delayed(open)('a.csv')[0]('/srv/a')", {"unrecognised"}),
        ("Parallel(backend='dask')", {"process"}),
        ("Parallel(temp_folder='/srv')", {"process"}),
        ("Parallel(**settings)", {"process"}),
    ],
)
def test_joblib_workers_are_judged_by_what_they_run(kinds, code, expected):
    start = "from joblib import Parallel, delayed\ndef save(name): open(f'out/{name}.txt', 'w')\n"

    assert kinds(start + code) == expected


def test_the_full_yaml_loader_asks_since_a_file_can_name_any_function(kinds):
    assert kinds("import yaml\nyaml.load(f, Loader=yaml.FullLoader)") == {"deserialisation"}


def test_a_query_leaves_an_uploaded_database_alone(kinds, workspace_of):
    workspace = workspace_of({"a.db": ""}, inputs=["a.db"])
    sql = "CREATE OR REPLACE TEMP TABLE b AS FROM t; FROM b WHERE c = 'drop'; COPY b TO 'b.csv'"

    assert kinds(duck(sql, "'a.db'"), workspace) == set()


@pytest.mark.parametrize(
    "code",
    [
        duck("COPY t TO '{}' (PARTITION_BY (a), OVERWRITE)"),
        "import pyarrow.dataset as d\nd.write_dataset(t, '{}', existing_data_behavior=how)",
    ],
)
def test_output_that_empties_its_folder_first_endangers_the_inputs_there(kinds, workspace_of, code):
    workspace = workspace_of({"lake/a.parquet": ""}, inputs=["lake/a.parquet"])

    assert kinds(code.format("out"), workspace) == set()
    assert kinds(code.format("lake"), workspace) == {"destructive"}


def test_a_file_of_sql_is_judged_by_what_it_holds(kinds, workspace_of):
    files = {
        "tables.sql": "-- towns\n.bail on\nCREATE TABLE t (a);\nINSERT INTO t VALUES (1);\n",
        "escape.sql": "CREATE TABLE t (a);\n.read more.sql\n",
        "more.sql": ".shell id\n",
        "loop.sql": ".read loop.sql\n",
    }
    workspace = workspace_of(files, inputs=list(files))

    assert kinds("$ sqlite3 new.db < tables.sql", workspace) == set()
    assert kinds("$ sqlite3 new.db < escape.sql", workspace) == {"process"}
    assert kinds("$ sqlite3 new.db < loop.sql", workspace) == {"process"}
    assert kinds("$ sqlite3 new.db < absent.sql", workspace) == {"unrecognised"}
    assert kinds("$ cp more.sql a.sql; sqlite3 new.db < a.sql", workspace) == {"dynamic-code"}


@pytest.mark.parametrize(
    "script",
    [
        "sqlite3 a.db <<EOF\n$(cat q.txt)\nEOF",
        "sqlite3 a.db <<'EOF'\nSELECT '\n.print '; SELECT writefile('a', 1);\nEOF",
        "sqlite3 a.db 3<<'EOF'\nSELECT 1;\nEOF\n",
        "cat q.txt | { sqlite3 a.db; }",
        "f() { sqlite3 a.db; }; f < q.txt",
        "echo() { cat q.txt; }; echo 'SELECT 1' | sqlite3 a.db",
        "echo 'SELECT 1' | tr a b | sqlite3 a.db",
        "sqlite3 a.db '.sh id'",
        "sqlite3 a.db '.ar -x'",
        "sqlite3 a.db '.output \"\\174id\"'",
        "sqlite3 -A -x",
    ],
)
def test_sqlite3_asks_unless_all_that_it_is_given_was_read(kinds, script):
    assert kinds("$ " + script) != set()


def test_showing_a_picture_is_ordinary_because_it_starts_no_viewer(kinds):
    assert kinds("from PIL import Image\nImage.open('a.png').show()") == set()
    assert kinds("from PIL import ImageShow") == {"process"}


def test_unzip_may_replace_files_as_extractall_may_since_the_result_is_checked(kinds):
    assert kinds("$ unzip -o a.zip") == kinds("import zipfile\nzipfile.ZipFile('a').extractall()")
    assert kinds("$ unzip -o a.zip -d /srv") == {"outside-workspace"}


def test_a_formula_that_can_only_fail_is_judged_by_its_terms(kinds):
    code = "import statsmodels.formula.api as f\nf.ols('price ~ Lot Size + {}', df)"

    assert kinds(code.format("C(town)")) == set()
    assert kinds(code.format('open("/srv/a")')) == {"outside-workspace"}


def test_a_loader_may_run_tests_that_it_is_handed_but_not_look_for_any(kinds):
    for loader in ("unittest.defaultTestLoader", "unittest.TestLoader()"):
        assert kinds(f"import unittest\n{loader}.loadTestsFromTestCase(Sums)") == set()
        assert kinds(f"import unittest\n{loader}.loadTestsFromName('os.abort')") != set()


def test_arithmetic_and_the_name_of_a_device_tell_nothing_and_load_nothing(kinds):
    assert kinds("import tensorflow as tf\ntf.reduce_sum(tf.eye(2, dtype=tf.float64))") == set()
    assert kinds("import torch\ntorch.cuda.get_device_name()") == set()
    assert kinds("import tensorflow as tf\ntf.io.read_file('a')") == {"unrecognised"}


def test_a_name_that_pandas_has_dropped_is_left_to_raise_its_own_error(kinds):
    assert kinds("pd.read_csv(pd.compat.StringIO(text))") == set()
    assert kinds("pd.compat.pickle_compat") == {"unrecognised"}


@pytest.mark.parametrize("piece", ["(", "/*", "$a", "'", "from a.", "explain ", "read_csv([", "; "])
def test_long_odd_sql_is_read_without_a_fault(piece):
    code = duck("SELECT " + piece * 20_000)

    findings = analyse([Block(Language.PYTHON, code)], None).findings

    assert "Could not be analysed." not in {finding.message for finding in findings}
