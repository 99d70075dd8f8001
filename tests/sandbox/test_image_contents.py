"""The default image does the everyday work of an analyst, offline and within the default limits."""

import pytest

from tests.sandbox.driver import python, shell

TABLE = """
import pandas as pd
table = pd.DataFrame({"depot": ["Oslo", "Lima", "Oslo"], "crates": [3, 4, 5]})
"""
# Each prints 12.
WORK = {
    "parquet-and-feather": """
table.to_parquet("t.parquet")
pd.read_parquet("t.parquet").to_feather("t.feather")
print(pd.read_feather("t.feather").crates.sum())
""",
    "duckdb": """
import duckdb
duckdb.register("crates", table)
duckdb.sql("COPY crates TO 't.parquet'; COPY 't.parquet' TO 't.json'; COPY 't.json' TO 't.csv'")
print(duckdb.sql("SELECT sum(crates) FROM 't.csv'").fetchone()[0])
""",
    "old-excel": """
import xlwt
book = xlwt.Workbook()
book.add_sheet("crates").write(0, 0, 12)
book.save("t.xls")
print(pd.read_excel("t.xls", header=None).iat[0, 0])
""",
    "new-excel": """
table.to_excel("t.xlsx", engine="xlsxwriter")
print(pd.read_excel("t.xlsx").crates.sum())
""",
    "word-and-powerpoint": """
import docx, pptx
document = docx.Document()
document.add_paragraph("12")
document.save("t.docx")
pptx.Presentation().save("t.pptx")
print(docx.Document("t.docx").paragraphs[0].text)
""",
    "pdf": """
import fpdf, pypdf
from reportlab.pdfgen.canvas import Canvas
canvas = Canvas("one.pdf")
canvas.drawString(9, 9, "1")
canvas.save()
pdf = fpdf.FPDF()
pdf.add_page()
pdf.set_font("Helvetica")
pdf.text(9, 9, "2")
pdf.output("two.pdf")
print("".join(pypdf.PdfReader(n).pages[0].extract_text().strip() for n in ("one.pdf", "two.pdf")))
""",
    "html-xml-and-yaml": """
import bs4, io, yaml
page = bs4.BeautifulSoup(table.to_html(), "html5lib")
again = pd.read_xml(io.StringIO(pd.read_html(io.StringIO(str(page)), index_col=0)[0].to_xml()))
print(yaml.safe_load(f"total: {again.crates.sum()}")["total"])
""",
    "sqlalchemy": """
import sqlalchemy
engine = sqlalchemy.create_engine("sqlite://")
table.to_sql("crates", engine)
print(pd.read_sql("SELECT sum(crates) FROM crates", engine).iat[0, 0])
""",
    "statsmodels": """
import statsmodels.formula.api as formulas
print(round(formulas.ols("crates ~ depot", table).fit().fittedvalues.sum()))
""",
    "lightgbm": """
import lightgbm
model = lightgbm.LGBMRegressor(n_jobs=-1, verbose=-1).fit(table[["crates"]], table.crates)
print(round(model.predict(table[["crates"]]).sum()))
""",
    "sympy-networkx-and-tqdm": """
import networkx, os, sympy, tqdm
from sympy.abc import x
nodes = tqdm.tqdm(networkx.path_graph(3), file=open(os.devnull, "w"))
print(sympy.diff(x ** len(list(nodes)), x).subs(x, 2))
""",
    "plotly": """
import plotly.express as express
figure = express.bar(table, x="depot", y="crates")
figure.write_html("t.html")
print(figure.data[0].y.sum())
""",
}
QUICK = ("parquet-and-feather", "duckdb")


@pytest.mark.parametrize(
    "kind", [kind if kind in QUICK else pytest.param(kind, marks=pytest.mark.slow) for kind in WORK]
)
def test_a_library_does_its_work(box, kind):
    assert box.output_of(python(TABLE + WORK[kind])) == "12"


def test_pandas_keeps_the_ways_that_it_has_without_pyarrow_and_xlsxwriter(box):
    program = """
table.to_excel("t.xlsx")
with pd.ExcelWriter("t.xlsx", mode="a") as book:
    table.to_excel(book, sheet_name="again")
print(table.depot.values.reshape(-1, 1).shape, len(pd.read_excel("t.xlsx", sheet_name=None)))
"""

    assert box.output_of(python(TABLE + program)) == "(3, 1) 2"


def test_the_everyday_commands_work(box):
    script = shell("""
        set -eo pipefail
        echo '{"crates": [5, 7]}' > t.json && zip -q t.zip t.json
        unzip -p t.zip | jq -r '.crates | join("+")' | bc
        file --brief --mime-type t.zip
        sqlite3 :memory: "SELECT 'a', 'b'" | column -t -s '|'
        ps -o comm= -p $$
    """)

    assert box.output_of(script).splitlines() == ["12", "application/zip", "a  b", "bash"]


def test_numbers_and_months_are_written_as_each_locale_does(box):
    program = python("""
        import locale
        for name in "en_US en_GB en_IN de_DE fr_FR es_ES pt_BR zh_CN ja_JP".split():
            locale.setlocale(locale.LC_ALL, f"{name}.UTF-8")
            print(locale.currency(1234567, grouping=True), locale.nl_langinfo(locale.MON_3))
    """)

    assert {"₹12,34,567.00 March", "1.234.567,00 € März", "￥1,234,567 3月"} < {
        *box.output_of(program).splitlines()
    }


def test_pythons_ssl_trusts_the_public_authorities(box):
    program = python("""
        import ssl
        roots = ssl.create_default_context().get_ca_certs()
        print("ISRG Root X1" in str([root["subject"] for root in roots]))
    """)

    assert box.output_of(program) == "True"
