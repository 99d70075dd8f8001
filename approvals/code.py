"""Turns submitted code into the blocks that are hashed, shown and run."""

import re
from collections.abc import Sequence

from approvals import limits
from approvals.errors import Invalid, TooLarge
from approvals.file_api.operations import operation_in
from approvals.text import storable
from sandbox.blocks import Block, Language
from sandbox.network import asks

_LANGUAGES = dict.fromkeys(("python", "python3", "py"), Language.PYTHON) | dict.fromkeys(
    ("sh", "bash", "shell"), Language.SHELL
)
_PARTS = (Language.FILE, Language.TEXT)
_LINE_END = re.compile(r"\r\n?")
_SURROGATE = re.compile("[\ud800-\udfff]")


def checked_blocks(submitted: Sequence[tuple[str, str]]) -> tuple[Block, ...]:
    """Take (language, code) pairs. Nothing is rewritten after this."""
    if len(submitted) > limits.BLOCKS:
        raise TooLarge(f"There are {len(submitted):,} blocks. The limit is {limits.BLOCKS}.")
    is_operation = bool(submitted) and submitted[0][0] == Language.FILE
    check = _checked_part if is_operation else _checked_block
    blocks = tuple(check(language, code) for language, code in submitted)
    if not any(block.code.strip() for block in blocks):
        raise Invalid("The code is empty.")
    size = sum(len(block.code.encode()) for block in blocks)
    if size > limits.CODE_BYTES:
        raise TooLarge(f"The code is {size:,} bytes. The limit is {limits.CODE_BYTES:,}.")
    lines = sum(block.code.count("\n") for block in blocks)
    if lines > limits.CODE_LINES:
        raise TooLarge(f"The code has {lines:,} lines. The limit is {limits.CODE_LINES:,}.")
    if asks.asks_are_too_long(blocks):
        raise TooLarge(f"The `# network:` comments may have {asks.MAX_LENGTH:,} characters in all.")
    if is_operation:
        operation_in(blocks)
    return blocks


def _checked_part(tag: str, text: str) -> Block:
    """Of a file operation. A file gets its text exactly, with whatever line ends."""
    if storable(text) != text:
        raise Invalid("A file operation's text cannot have a NUL, or half of a surrogate pair.")
    # `operation_in` refuses code, with a message of its own.
    return Block(Language(tag), text) if tag in _PARTS else _checked_block(tag, text)


def _checked_block(tag: str, code: str) -> Block:
    language = _LANGUAGES.get(tag.strip().lower())
    if language is None:
        raise Invalid(f"The language {tag[:40]!r} cannot be run. Use python, sh or bash.")
    code = _LINE_END.sub("\n", code.removeprefix("\ufeff"))
    if "\0" in code:
        line = code.count("\n", 0, code.index("\0")) + 1
        raise Invalid(f"Line {line} has a NUL character. Write it as the escape \\x00.")
    if _SURROGATE.search(code):
        raise Invalid("The code is not valid Unicode: it has half of a surrogate pair.")
    block = Block(language, code)
    if declared := block.other_encoding:
        raise Invalid(f"Code is UTF-8. Remove the coding declaration {declared[:40]!r}.")
    return block


def blocks_to_json(blocks: Sequence[Block]) -> list[dict[str, str]]:
    return [{"language": block.language.value, "code": block.code} for block in blocks]


def blocks_from_json(stored: Sequence[dict[str, str]]) -> tuple[Block, ...]:
    return tuple(Block(Language(block["language"]), block["code"]) for block in stored)
