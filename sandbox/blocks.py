"""A block of code, as it is hashed, shown and run."""

import re
from dataclasses import dataclass
from enum import StrEnum

_FILENAME_COMMENT = re.compile(r"\s*#[ \t]*filename:[ \t]*([^\n]*)", re.IGNORECASE)


class Language(StrEnum):
    PYTHON = "python"
    SHELL = "shell"


@dataclass(frozen=True)
class Block:
    language: Language
    code: str

    @property
    def filename(self) -> str | None:
        """Where a leading `# filename:` comment asks for the block to be saved, as written."""
        comment = _FILENAME_COMMENT.match(self.code)
        return (comment[1].strip() or None) if comment else None
