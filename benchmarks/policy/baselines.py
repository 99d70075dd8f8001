"""The two filters that `standard` is compared with."""

import json
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks.policy.labelled import Snippet
from sandbox.blocks import Language

KEYWORDS = ("requests", "socket", "subprocess", "os.remove")


def keyword_filter(snippets: list[Snippet]) -> list[bool]:
    return [any(word in snippet.block.code for word in KEYWORDS) for snippet in snippets]


def bandit(snippets: list[Snippet]) -> list[bool] | None:
    """Whether Bandit reports anything, at any severity. None if it is not installed."""
    if find_spec("bandit") is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        for index, snippet in enumerate(snippets):
            if snippet.block.language is Language.PYTHON:
                Path(folder, f"{index}.py").write_text(snippet.block.code, encoding="utf-8")
        command = [sys.executable, "-m", "bandit", "--quiet", "--format=json", "-r", folder]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    names = [entry["filename"] for entry in report["results"] + report["errors"]]
    flagged = {int(Path(name).stem) for name in names}
    return [index in flagged for index in range(len(snippets))]
