"""Tells the code that an agent wants run from the code that it only talks about."""

import builtins
import re
import symtable
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mayrun._adapters.fences import PYTHON_TAGS, Message
from mayrun._models import Block

# The source that AutoGen gives to a task, and so to a person.
USER = "user"
AGAIN = "# run again"
FRAGMENT_LINES = 20
FRAGMENT_LENGTH = 2_000

_GAP = re.compile(r"(#\s*+)?(\.\.\.|…).*+")
_COMMENT = re.compile(r"(?:^|\s)#.*+")
_MID_PROGRAM = re.compile(r"[ \t]++\S|(return|yield|break|continue|elif|else|except|finally)\b")
_WORD = re.compile(r"\w++")

# A line, or two lines in a row and whether the second is indented more, the same or less.
_Link = str | tuple[str, str, int]


@dataclass(frozen=True)
class Said:
    source: str
    message: Message


@dataclass(frozen=True)
class Sent:
    """Code that has gone to the console, and whose it was."""

    source: str
    code: str


class Authors:
    """Who has written which lines."""

    def __init__(self, sent: Iterable[Sent] = ()) -> None:
        self._of: defaultdict[_Link, set[str]] = defaultdict(set)
        for each in sent:
            self.add(each.source, each.code)

    def add(self, source: str, code: str) -> None:
        for link in _links(code):
            self._of[link].add(source)

    def have(self, code: str) -> bool:
        """Whether this is known code or a part of some, whatever its margin and comments."""
        links = list(_links(code))
        return bool(links) and AGAIN not in code and all(link in self._of for link in links)

    def is_quoting(self, source: str, code: str) -> bool:
        """An author who sends the same code again means it. Anyone else is quoting."""
        return self.have(code) and not all(source in self._of[link] for link in _links(code))


def meant(turn: Sequence[Said], sent: Sequence[Sent]) -> Said | None:
    """The latest message with code of its own, less the blocks that it quotes."""
    earlier, in_turn = Authors(sent), Authors()
    coders = {each.source for each in sent}
    chosen: Said | None = None
    for said in turn:
        source, message = said.source, said.message
        if source == USER:
            chosen = said if message.blocks or message.is_cut_off else chosen
            continue
        if chosen and chosen.source == USER:
            # Code in a task that an agent has answered is there to be read, as in "fix this".
            chosen = None
        blocks = [block for block in message.blocks if not earlier.is_quoting(source, block.code)]
        if not all(is_fragment(block) for block in blocks):
            # "This line was wrong: … Here is the whole program: …"
            blocks = [b for b in blocks if not (earlier.have(b.code) and is_fragment(b))]
        # A coder who takes up a critic's suggestion is not quoting it.
        if chosen and chosen.source != source and (chosen.source in coders or source not in coders):
            blocks = _beyond_feedback(blocks, chosen.message.blocks, in_turn)
        if blocks or message.is_cut_off:
            chosen = Said(source, replace(message, blocks=blocks))
        for block in blocks:
            in_turn.add(source, block.code)
    return chosen


def _beyond_feedback(blocks: list[Block], waiting: list[Block], in_turn: Authors) -> list[Block]:
    """What a message has that should take the place of another agent's code, yet to be run."""
    new = [block for block in blocks if not in_turn.have(block.code)]
    if not new:
        return []
    # "Keep this, and add that" needs both blocks. "Change this to that" needs only the second.
    programs, words = {tuple(_links(block.code)) for block in waiting}, _words(new)
    kept = [
        block
        for block in blocks
        if not in_turn.have(block.code)
        or (tuple(_links(block.code)) in programs and not _is_rewritten(block, words))
    ]
    whole = Block(kept[0].language, "\n".join(block.code for block in kept))
    is_program_waiting = bool(waiting) and not is_excerpt(waiting[0])
    is_feedback = is_excerpt(whole) or (
        (missing := _missing_names(whole)) and missing <= _words(waiting)
    )
    return [] if is_feedback and is_program_waiting else kept


def is_excerpt(block: Block) -> bool:
    """Whether it is a few lines of Python that begin in the middle of a program."""
    lines = (line for line in block.code.splitlines() if _COMMENT.sub("", line).strip())
    return _is_short_python(block) and _MID_PROGRAM.match(next(lines, "")) is not None


def is_fragment(block: Block) -> bool:
    return is_excerpt(block) or bool(_missing_names(block))


def _is_short_python(block: Block) -> bool:
    is_short = len(block.code) <= FRAGMENT_LENGTH and block.code.count("\n") <= FRAGMENT_LINES
    return is_short and block.language in PYTHON_TAGS


def _missing_names(block: Block) -> set[str]:
    """The names that a few lines of Python use and do not define."""
    if not _is_short_python(block) or "import *" in block.code:
        return set()
    # A quoted `if` or `for` often comes without its body.
    code = block.code.rstrip() + " pass" * block.code.rstrip().endswith(":")
    try:
        with warnings.catch_warnings(action="ignore"):
            symbols = symtable.symtable(code, "block", "exec").get_symbols()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    used = {each.get_name() for each in symbols if each.is_referenced() and not each.is_local()}
    return used - {*dir(builtins), "display", "__file__"}


def _is_rewritten(block: Block, new_words: set[str]) -> bool:
    words = _words([block])
    return 2 * len(words & new_words) >= len(words)


def _words(blocks: Iterable[Block]) -> set[str]:
    return {word for block in blocks for word in _WORD.findall(block.code)}


def _links(code: str) -> Iterator[_Link]:
    before: tuple[str, int] | None = None
    for line in code.splitlines():
        if _GAP.fullmatch(line.strip()):
            before = None
        elif text := _without_comment(line).strip():
            indent = len(line) - len(line.lstrip())
            yield text
            if before:
                yield before[0], text, (indent > before[1]) - (indent < before[1])
            before = text, indent


def _without_comment(line: str) -> str:
    comment = _COMMENT.search(line)
    code = line[: comment.start()] if comment else line
    is_in_a_string = code.count('"') % 2 or code.count("'") % 2
    return line if is_in_a_string else code
