"""A library is loaded in advance only if the block does nothing that it would have read."""

import pytest

from sandbox.supervisor.forked.wire import BARE, CHARTS, TABLES
from sandbox.supervisor.needs import needs_of


@pytest.mark.parametrize(
    ("code", "tier"),
    [
        ("import importlib; importlib.import_module('setup'); import pandas", BARE),
        ("import runpy; runpy.run_path('setup.py'); import pandas", BARE),
        ("import sys as s; s.path.insert(0, 'vendor'); import pandas", BARE),
        ("import setup, pandas", BARE),
        ("import numpy, setup", BARE),
        ("import pandas, setup; pandas.Series([1]).plot()", TABLES),
        ("import os; os.chdir('report'); import matplotlib.pyplot", TABLES),
        ("import pandas; pandas.DataFrame().eval('1')", TABLES),
        ("import statsmodels.api as sm", TABLES),
        ("import os; os.environ['ARROW_IO_THREADS'] = '1'; import pyarrow", BARE),
        ("import pandas, matplotlib.pyplot, setup", CHARTS),
    ],
)
def test_set_up_comes_before_the_library_that_reads_it(tmp_path, code, tier):
    (tmp_path / "setup.py").touch()

    assert needs_of(code, [tmp_path], tmp_path).tier == tier
