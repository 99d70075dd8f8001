"""One session of the stand-in: runs each cell in one namespace, and answers with a line of JSON."""

import ast
import contextlib
import io
import json
import pprint
import sys
import traceback
from types import SimpleNamespace

# AutoGen asks this module, which Azure's image has, for the installed packages.
sys.modules["pkg_resources"] = SimpleNamespace(working_set=[SimpleNamespace(project_name="numpy")])
namespace = {"__name__": "__main__"}


def run(code):
    cell = ast.parse(code)
    last = cell.body.pop() if cell.body and isinstance(cell.body[-1], ast.Expr) else None
    exec(compile(cell, "<cell>", "exec"), namespace)
    value = last and eval(compile(ast.Expression(last.value), "<cell>", "eval"), namespace)
    return "" if value is None else pprint.pformat(value)


for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            answer = {"result": run(json.loads(line)), "stderr": ""}
        except Exception:  # noqa: BLE001
            answer = {"result": "", "stderr": traceback.format_exc()}
    print(json.dumps(answer | {"stdout": printed.getvalue()}), flush=True)
