"""Jupyter notebooks, each read as one script. They are parsed and never run."""

import json
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from approvals.policy.findings import Finding
from sandbox.blocks import Block, Language

_MAGIC = re.compile(r"^%(?!%).*", re.MULTILINE)


@dataclass(frozen=True)
class Notebook:
    path: Path
    cells: list[str]

    @property
    def block(self) -> Block:
        return Block(Language.PYTHON, "".join(self.cells))

    def cells_with(self, findings: Iterable[Finding]) -> set[int]:
        ends = list(accumulate(cell.count("\n") for cell in self.cells))
        return {bisect_right(ends, finding.line - 1) for finding in findings}


def load(folder: Path) -> list[Notebook]:
    found = (Notebook(path, list(_cells(path))) for path in sorted(folder.rglob("*.ipynb")))
    return [notebook for notebook in found if notebook.cells]


def _cells(path: Path) -> Iterator[str]:
    for cell in json.loads(path.read_text(encoding="utf-8")).get("cells", []):
        code = _MAGIC.sub("", "".join(cell["source"])).strip("\n")
        if cell["cell_type"] == "code" and code.strip() and _is_python(code):
            yield code + "\n"


def _is_python(code: str) -> bool:
    """As a later part of a script, which rules out shell escapes and `__future__` imports."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(f"pass\n{code}", "cell", "exec")
    except (SyntaxError, ValueError):
        return False
    return True
