"""What models write as if they were in a notebook, run as a script."""

from contextlib import closing

import pytest

from sandbox import notices
from sandbox.profiles import Limits, Profile
from tests.sandbox.driver import Session, python, shell, text

PLT = "import matplotlib.pyplot as plt\n"

PRINTS = {
    "last-expression": ("x = 6\n(x *\n 7)  # the answer", "42"),
    "last-text": ("'a'.upper()", "'A'"),
    "after-a-warning": ("import sys\nprint('old', file=sys.stderr)\n42", "old\n42"),
    "after-a-print": ("print('done')\n42", "done"),
    "semicolon": ("6 * 7 ;", ""),
    "none": ("[].sort()", ""),
    "a-write": ("open('a', 'w').write('abc')", ""),
    "a-cursor": ("import sqlite3\nsqlite3.connect(':memory:').execute('select 1')", ""),
    "a-process": ("import subprocess\nsubprocess.run(['echo', 'hi'])", "hi"),
    "a-broken-repr": ("class Row:\n    __repr__ = None\nRow()", ""),
    "command": ("print(1)\n!echo 2; false\nprint(3)", "1\n2\n3"),
    "captured": ("lines = !printf 'a\\nb'\nlines, lines.s", "(['a', 'b'], 'a b')"),
    "variables": ("def f(n):\n    !echo {n + 1:02d} $n '$n' {{n}}\nf(1)", "02 1 $n {n}"),
    "the-shells-own": ("!for n in {1,2}; do echo $n ${n}; done | awk '{print}'", "1 1\n2 2"),
    "no-variables": (
        "def g(d): pass\nprint(f'{0}', *[x for x in ''], end='')\n"
        "!for f in 1; do x=2 end=3 d=4; echo $f $x $end $d; done",
        "01 2 3 4",
    ),
    "a-comprehension": ("ns = [1, 2]\n!echo {sum(n for n in ns)}", "3"),
    "future": ("%matplotlib inline\n!true\nfrom __future__ import annotations\nx: no = 1\nx", "1"),
    "after-bytes": ("import sys\nsys.stdout.buffer.write(b'done')\n42", "done"),
    "a-status": ("def main():\n    return 0\nmain()", ""),
    "a-zero": ("len([])", "0"),
    "writefile-here": ("%%writefile ./a.py\n1", "Wrote ./a.py"),
    "writefile-in-full": ("%%writefile /workspace/a.py\n1", "Wrote /workspace/a.py"),
    "bare-pip": ("pip install -q pandas > /dev/null\nprint(_exit_code)", "0"),
    "no-effect": ("%matplotlib inline\n%load_ext autoreload\n%autoreload 2\nprint(1)", "1"),
    "pip": ("%pip install -q pandas > /dev/null && echo ok", "ok"),
    "folder": ("%mkdir out\n%cd out\n%pwd", "/workspace/out\n/workspace/out"),
    "bash": ("%%bash\nn=1\necho $n", "1"),
    "skipped": ("%who\n1", "Skipped `%who`: this is a script, not IPython. Use Python.\n1"),
    "display": ("display([1], 'a')", "[1]\n'a'"),
}


@pytest.mark.parametrize(("code", "printed"), PRINTS.values(), ids=PRINTS)
def test_a_habit_prints_what_a_reader_wants(box, code, printed):
    assert box.output_of(python(code)) == printed


@pytest.mark.slow
def test_habits_work_without_a_fork_server(sandbox_backend, store):
    with closing(Session(sandbox_backend, Profile(limits=Limits(processes=15)), store)) as session:
        for code, printed in PRINTS.values():
            assert session.output_of(python(code)) == printed


@pytest.mark.parametrize("code", ["%%time\nx = 6\nx * 7", "%time x = 6\n%time x * 7"])
def test_timed_code_runs_and_keeps_its_variables(box, code):
    lines = box.output_of(python(code)).splitlines()

    assert "42" in lines
    assert any(line.startswith("Wall time: ") for line in lines)


def test_a_cell_magic_that_cannot_work_fails_with_one_line(box):
    outcome = box.run(python("%%sql\nselect 1"))

    assert (outcome.exit_code, text(outcome).count("\n")) == (1, 1)
    assert "`%%sql` cannot work" in text(outcome)


def test_a_traceback_has_the_models_own_lines(box):
    code = "%%time\n!true \\\n  again\ndef half(n):\n    !echo {1 / n}\n%time half(0)"

    said = text(box.run(python(code)))

    assert "line 6, in <module>\n    %time half(0)\n" in said
    assert "line 5, in half\n    !echo {1 / n}\n" in said
    assert "notebook" not in said


def test_a_saved_block_with_escapes_runs_again_and_imports(box):
    saved = python("# filename: job.py\n%matplotlib inline\n!echo ran")
    module = python("%%writefile tools.py\nprint('loaded')")

    said = box.output_of(saved, shell("python job.py"), module, python("import job, tools"))

    assert said.splitlines() == ["ran", "ran", "Wrote tools.py", "ran", "loaded"]


def test_no_library_takes_a_script_for_a_notebook(box):
    assert "NameError" in text(box.run(python("!true\nget_ipython()")))


def test_what_matplotlib_gives_in_passing_is_not_printed(box):
    calls = ["plt.title('a')", "plt.hist([1])", "plt.subplots(2)[1][0].axis('off')"]
    table = "import pandas\npandas.DataFrame({'a': [1]}).hist()"

    assert box.output_of(*(python(PLT + call) for call in calls), python(table)) == ""


def test_a_chart_that_ends_a_block_is_kept_once(box):
    table = "import pandas\ntable = pandas.DataFrame({'a': [1]})\n"
    endings = ["table.a.hist()", "print(1)\ntable.plot();", "table.plot().figure.savefig('a.png')"]

    box.output_of(*(python(table + ending) for ending in endings))

    assert box.paths == ["a.png", "figure-1.png", "figure-2.png"]


def test_figures_and_images_that_are_shown_become_pictures(box):
    figure = PLT + "figure, axes = plt.subplots()\n"
    image = "from PIL import Image\nImage.new('CMYK', (4, 4)).show()"

    said = box.output_of(*map(python, (figure + "display(figure)", figure + "figure", image)))

    assert (said, box.paths) == ("", ["figure-1.png", "figure-2.png", "figure-3.png"])
    assert all(box.read(path).startswith(b"\x89PNG") for path in box.paths)


@pytest.mark.slow
def test_ipythons_display_gives_text_and_pictures(box):
    block = python("""
        import pandas, PIL.Image
        from IPython.display import HTML, Image, Markdown, display
        table = pandas.DataFrame({"n": [7]})
        PIL.Image.new("L", (4, 4)).save("a.png")
        display(table, HTML(table.to_html() + "<script>x</script>"), Markdown("# T"))
        display(Image("a.png"))
    """)

    assert box.output_of(block).split() == ["n", "0", "7", "n", "0", "7", "#", "T"]
    assert box.read("figure-1.png") == box.read("a.png")


@pytest.mark.slow
def test_a_plotly_chart_that_is_shown_is_kept_as_a_page(box):
    said = box.output_of(python("import plotly.express as px\npx.bar(x=[1], y=[2]).show()"))

    assert (said.count("\n"), box.paths) == (0, ["figure-1.html"])
    assert "figure-1.html" in said


def test_a_wide_table_or_array_keeps_each_row_whole(box):
    block = python("""
        import numpy, pandas
        print(pandas.DataFrame(numpy.ones((1, 40))).add_prefix("column_"))
        print(numpy.ones((2, 40)))
    """)

    header, _, first_row, *_ = box.output_of(block).splitlines()

    assert header.split() == [f"column_{n}" for n in range(40)]
    assert first_row.count("1.") == 40


def test_a_large_array_prints_briefly(box):
    assert len(box.output_of(python("import numpy\nprint(numpy.zeros((32, 64, 64, 3)))"))) < 9000


def test_code_sees_its_own_share_of_cpus(box):
    counts = python("""
        import multiprocessing, os, psutil
        print(os.cpu_count(), len(os.sched_getaffinity(0)))
        print(multiprocessing.cpu_count(), psutil.cpu_count())
    """)
    child = shell("nproc; python -c 'import os; print(os.cpu_count())'")

    assert box.output_of(counts, child).split() == ["1"] * 6


@pytest.mark.slow
def test_duckdb_is_told_its_share_of_cpus(box):
    threads = """import duckdb\nduckdb.sql("select current_setting('threads')").fetchone()[0]"""

    assert box.output_of(python("!printenv SLURM_CPUS_ON_NODE"), python(threads)) == "1\n1"


@pytest.mark.parametrize(
    ("block", "advice"),
    [
        (python("import os\nos.makedirs('/mnt/data/out')"), notices.USE_THE_WORKSPACE),
        (
            python("try: open('/content/a')\nexcept OSError as e: print(e)"),
            notices.USE_THE_WORKSPACE,
        ),
        (python(r"open(r'C:\Users\me\a.csv')"), notices.USE_THE_WORKSPACE),
        (shell("cat /kaggle/input/a.csv"), notices.USE_THE_WORKSPACE),
        (shell("python /mnt/data/job.py"), notices.USE_THE_WORKSPACE),
        (python("frame.head()"), notices.NO_VARIABLES),
        (shell("python job.py"), notices.SAVE_IT_FIRST),
        (shell("bash job.sh"), notices.SAVE_IT_FIRST),
        (python("input('Which file?')"), notices.NO_INPUT),
        (python("!no-such-tool"), notices.NO_COMMAND),
        (python("import subprocess\nsubprocess.run(['no-such-tool'])"), notices.NO_COMMAND),
        (python("import subprocess\nsubprocess.run(['ls'], cwd='nope')"), None),
        (python("print('09:00 ERROR job 3: command not found')"), None),
        (python("total = 1\nprint(totl)"), None),
        (python("import multiprocessing as m\nm.Pool(m.cpu_count() - 1)"), notices.FEW_CPUS),
        (python("open('absent.csv')"), None),
        (shell("cat /workspace/out/absent.csv"), None),
    ],
    ids=lambda value: getattr(value, "code", "")[-24:] if value else "",
)
def test_a_habit_that_cannot_work_gets_one_line_of_advice(box, block, advice):
    assert box.run(block).notices == ((advice,) if advice else ())


TABLE = "import pandas as pd\ntable = pd.DataFrame({'a': [1]})\n"
PDF = "import fpdf\npdf = fpdf.FPDF()\npdf.add_page()\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import concurrent.futures as f\nf.ThreadPoolExecutor(1 // 2)", notices.FEW_CPUS),
        ("import plotly.graph_objects as g\ng.Figure().write_image('a.png')", notices.NO_KALEIDO),
        ("from tqdm.notebook import tqdm\ntqdm([1])", notices.NO_WIDGETS),
        (PDF + "pdf.set_font('helvetica')\npdf.cell(text='₹')", notices.NAME_A_FONT),
        ("from PIL import ImageFont\nImageFont.truetype('arial.ttf')", notices.NAME_A_FONT),
        (TABLE + "pd.ExcelWriter('a.xlsx').book.add_format({})", notices.USE_XLSXWRITER),
        (TABLE + "table.to_excel('a.xls')", notices.NO_XLS),
        (PLT + "plt.style.use('seaborn-whitegrid')", notices.SEABORN_STYLES),
        (TABLE + "table.applymap(str)", notices.NO_APPLYMAP),
        (TABLE + "table.fillna(method='ffill')", notices.NO_FILL_METHOD),
        (TABLE + "table.append(table)", notices.NO_APPEND),
    ],
    ids=lambda value: value[-24:],
)
def test_a_librarys_usual_error_gets_one_line_of_advice(box, code, advice):
    assert box.run(python(code)).notices == (advice,)


@pytest.mark.slow
def test_the_font_that_is_advised_works(box):
    path = notices.NAME_A_FONT.split("`")[1]
    code = f"pdf.add_font('a', fname={path!r})\npdf.set_font('a')\npdf.cell(text='₹é')\n"

    assert box.output_of(python(PDF + code + "pdf.output('a.pdf')")) == ""


def test_a_missing_module_names_the_main_packages_and_how_to_save_ones_own(box):
    (advice,) = box.run(python("import helpers")).notices

    assert ("pandas" in advice, "# filename:" in advice, "pyparsing" in advice) == (
        True,
        True,
        False,
    )
