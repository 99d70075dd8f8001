"""Tells the code that an agent wants run from the code that it only talks about."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mayrun._adapters.fences import PYTHON_TAGS, Message
from mayrun._adapters.snippets import Snippet, snippet_of
from mayrun._models import Block

# The source that AutoGen gives to a task, and so to a person.
USER = "user"
AGAIN = "# run again"

_GAP = re.compile(r"(#\s*+)?(\.\.\.|…).*+")
_COMMENT = re.compile(r"(?:^|\s)#.*+")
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
    # Whether it ran without error, with no word from a person since.
    is_done: bool = False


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


def fingerprint(codes: Iterable[str]) -> str:
    lines = (line.rstrip() for code in codes for line in code.splitlines())
    text = "\n".join(filter(None, lines))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def just_done(sent: Sequence[Sent]) -> list[str]:
    """The fingerprints of the last request, the last two, and so on while they all succeeded."""
    count = next((n for n, each in enumerate(reversed(sent)) if not each.is_done), len(sent))
    return [fingerprint(each.code for each in sent[-n:]) for n in range(1, count + 1)]


def is_report(blocks: Sequence[Block], done: Collection[str]) -> bool:
    """Whether it only shows the code that gave its figures, as a final answer often does."""
    codes = [block.code for block in blocks]
    return fingerprint(codes) in done and not any(AGAIN in code for code in codes)


def meant(turn: Sequence[Said], sent: Sequence[Sent]) -> Said | None:
    """The latest message with code of its own, less the blocks that it quotes."""
    earlier, in_turn = Authors(sent), Authors()
    coders = {each.source for each in sent}
    requests = {(each.source, fingerprint([each.code])) for each in sent}
    chosen: Said | None = None
    for said in turn:
        source, message = said.source, said.message
        if source == USER:
            chosen = said if message.blocks or message.is_cut_off else chosen
            continue
        if chosen and chosen.source == USER:
            # Code in a task that an agent has answered is there to be read, as in "fix this".
            chosen = None
        # A coder who takes up a critic's suggestion is not quoting it.
        waiting: list[Block] = []
        if chosen and chosen.source != source and (chosen.source in coders or source not in coders):
            waiting = chosen.message.blocks
        blocks = message.blocks
        if waiting or (source, fingerprint(block.code for block in blocks)) not in requests:
            blocks = _unquoted(said, earlier, in_turn if waiting else Authors(), waiting)
        if blocks and waiting and not _displaces(blocks, waiting):
            blocks = []
        if blocks or message.is_cut_off:
            chosen = Said(source, replace(message, blocks=blocks))
        for block in blocks:
            in_turn.add(source, block.code)
    return chosen


def _unquoted(said: Said, earlier: Authors, in_turn: Authors, waiting: list[Block]) -> list[Block]:
    """Its new blocks, those that it repeats on purpose, and those that go with either."""
    blocks = said.message.blocks
    snippets = [snippet_of(block) for block in blocks]
    is_new = [not (earlier.have(block.code) or in_turn.have(block.code)) for block in blocks]
    has_program = any(
        snippet.is_program and block.language in PYTHON_TAGS
        for block, snippet in zip(blocks, snippets, strict=True)
    )
    # "Keep this, and add that" needs both blocks.
    adopted = {tuple(_links(block.code)) for block in waiting} if any(is_new) else set()
    kept: set[int] = set()
    needed: set[str] = set()
    later_words: defaultdict[bool, set[str]] = defaultdict(set)
    for index, block in reversed(list(enumerate(blocks))):
        snippet, words = snippets[index], set(_WORD.findall(block.code))
        later = later_words[is_python := block.language in PYTHON_TAGS]
        is_quoted = earlier.is_quoting(said.source, block.code) or in_turn.have(block.code)
        is_offered = not is_quoted or tuple(_links(block.code)) in adopted
        # "This was wrong: … Corrected: …"
        is_rewritten = 2 * len(words & later) >= len(words)
        is_replaced = is_rewritten or (is_python and has_program and not snippet.is_program)
        is_needed = bool(needed & (snippet.defines - snippet.needs))
        if is_new[index] or is_needed or (is_offered and not is_replaced):
            kept.add(index)
            needed -= snippet.defines
            needed |= snippet.needs
            later |= words
    defined: set[str] = set()
    for index, snippet in enumerate(snippets):
        if index in kept or snippet.needs & defined:
            kept.add(index)
            defined |= snippet.defines
    return [blocks[index] for index in sorted(kept)]


def _displaces(blocks: list[Block], waiting: list[Block]) -> bool:
    """Whether these should run in place of another agent's code, which is yet to be run."""
    new, old = _together(blocks), _together(waiting)
    is_advice = not old.acts and not new.needs & (old.defines - old.needs)
    return new.is_program or (is_advice and (new.acts or old.is_broken))


def _together(blocks: list[Block]) -> Snippet:
    snippets = [snippet_of(block) for block in blocks]
    defines: set[str] = set()
    needs: set[str] = set()
    for snippet in snippets:
        needs |= snippet.needs - defines
        defines |= snippet.defines
    acts, is_broken = any(s.acts for s in snippets), any(s.is_broken for s in snippets)
    return Snippet(defines, needs, acts, is_broken)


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
