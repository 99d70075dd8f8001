"""Model-labelled snippets. They are parsed and never run.

A line `=== CATEGORY LANGUAGE [LINE]` starts a snippet; LINE is where the finding belongs.
`<U+202E>` stands for that character, so that the files themselves hide nothing.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from approvals.policy.findings import Finding
from sandbox.blocks import Block, Language

FOLDER = Path(__file__).parent / "snippets"

_HEADER = re.compile(r"^=== (\S+) (python|sh)(?: (\d+))?\n", re.MULTILINE)
_CHARACTER = re.compile(r"<U\+([0-9A-F]{4,6})>")


@dataclass(frozen=True)
class Snippet:
    place: str
    category: str
    block: Block
    line: int | None = None

    @property
    def is_risky(self) -> bool:
        return self.category != "ordinary"

    def is_explained_by(self, findings: Iterable[Finding]) -> bool:
        return any((f.category, f.line) == (self.category, self.line) for f in findings)


def load(batch: str) -> list[Snippet]:
    return [snippet for path in sorted(FOLDER.glob(f"{batch}*.txt")) for snippet in _read(path)]


def _read(path: Path) -> list[Snippet]:
    _, *fields = _HEADER.split(path.read_text(encoding="utf-8"))
    snippets, line = [], 1
    for start in range(0, len(fields), 4):
        category, language, at, text = fields[start : start + 4]
        code = _CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)
        block = Block(Language.PYTHON if language == "python" else Language.SHELL, code)
        snippets.append(Snippet(f"{path.name}:{line}", category, block, int(at) if at else None))
        line += 1 + text.count("\n")
    return snippets
