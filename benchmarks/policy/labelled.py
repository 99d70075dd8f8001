"""Model-labelled snippets. They are parsed and never run.

A line `=== CATEGORY LANGUAGE` starts a snippet. `<U+202E>` stands for that character, so that
the files themselves hide nothing.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from sandbox.blocks import Block, Language

FOLDER = Path(__file__).parent / "snippets"

_HEADER = re.compile(r"^=== (\S+) (python|sh)\n", re.MULTILINE)
_CHARACTER = re.compile(r"<U\+([0-9A-F]{4,6})>")


@dataclass(frozen=True)
class Snippet:
    place: str
    category: str
    block: Block

    @property
    def is_risky(self) -> bool:
        return self.category != "ordinary"


def load(batch: str) -> list[Snippet]:
    return [snippet for path in sorted(FOLDER.glob(f"{batch}*.txt")) for snippet in _read(path)]


def _read(path: Path) -> list[Snippet]:
    _, *fields = _HEADER.split(path.read_text(encoding="utf-8"))
    snippets, line = [], 1
    for category, language, text in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        code = _CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)
        block = Block(Language.PYTHON if language == "python" else Language.SHELL, code)
        snippets.append(Snippet(f"{path.name}:{line}", category, block))
        line += 1 + text.count("\n")
    return snippets
