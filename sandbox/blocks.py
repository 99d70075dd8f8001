"""A block of code, as it is hashed, shown and run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

_FILENAME_COMMENT = re.compile(r"\s*#[ \t]*filename:[ \t]*([^\n]*)", re.IGNORECASE)
# As Python reads it: on the first line, or on the second if the first has no code.
_CODING = re.compile(
    r"\ufeff?(?:[ \t\f]*+(?:#[^\r\n]*+)?(?:\r\n?|\n))??"
    r"[ \t\f]*+#[^\r\n]*?coding[:=][ \t]*+([-\w.]+)",
    re.ASCII,
)


class Language(StrEnum):
    PYTHON = "python"
    SHELL = "shell"
    # A file operation, and a text that it takes. The console carries it out, and no sandbox.
    FILE = "file"
    TEXT = "text"


@dataclass(frozen=True)
class Block:
    language: Language
    code: str

    @property
    def is_code(self) -> bool:
        return self.language in (Language.PYTHON, Language.SHELL)

    @property
    def filename(self) -> str | None:
        """Where a leading `# filename:` comment asks for the block to be saved, as written."""
        comment = _FILENAME_COMMENT.match(self.code) if self.is_code else None
        return (comment[1].strip() or None) if comment else None

    @property
    def other_encoding(self) -> str | None:
        """A declared codec other than UTF-8. UTF-7 could turn a comment into code."""
        declared = _CODING.match(self.code) if self.language is Language.PYTHON else None
        is_other = declared and re.sub("[-_]", "", declared[1].lower()) != "utf8"
        return declared[1] if declared and is_other else None


def is_file_operation(blocks: Sequence[Block]) -> bool:
    return bool(blocks) and blocks[0].language is Language.FILE
