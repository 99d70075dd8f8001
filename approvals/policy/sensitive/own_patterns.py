"""A team's own patterns, run on RE2 with a bound on the work that they can cause."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import re2

from approvals.policy.sensitive.kinds import Hit
from approvals.policy.sensitive.text import BLANK, Text

LONGEST_PATTERN = 500
# In bytes of UTF-8. Of a longer match, only the start is sure to be found.
LONGEST_MATCH = 256

_LARGEST_PROGRAM = 2000
# For one pattern and one block: the bytes searched, times the size of the pattern's program.
_BUDGET = 20_000_000
_BREAKS = bytes.maketrans(f"\r{BLANK}".encode(), b"\n\n")


def check_pattern(pattern: str) -> None:
    """Raises ValueError unless a scan can use the pattern."""
    _compile(pattern)


@lru_cache(maxsize=256)
def _compile(pattern: str) -> "re2._Regexp":
    if len(pattern) > LONGEST_PATTERN:
        raise ValueError(
            f"The pattern is longer than {LONGEST_PATTERN} characters. Split it into several."
        )
    options = re2.Options()
    options.log_errors, options.never_nl, options.never_capture = False, True, True
    try:
        # First as written, so that an error quotes only what the team wrote.
        re2.compile(pattern, options)
        compiled = re2.compile(f"(?m){pattern}", options)
    except UnicodeEncodeError:
        raise ValueError("The pattern holds a broken character. Type it again.") from None
    except re2.error as error:
        raise ValueError(_explain(error.args[0].decode(errors="replace"))) from None
    if compiled.programsize > _LARGEST_PROGRAM:
        raise ValueError(_explain("pattern too large"))
    for sample in ("", "a", " a1 A_ -.\n"):
        if any(match.start() == match.end() for match in compiled.finditer(sample)):
            raise ValueError(
                "The pattern matches the empty text. Make it need at least one character, "
                "for example with + in place of *."
            )
    return compiled


def _explain(cause: str) -> str:
    problem, _, part = cause.partition(": ")
    if part.startswith(("(?=", "(?!", "(?<=", "(?<!")):
        return r"A pattern cannot look ahead or behind. Use \b, or match that text too."
    if part.startswith(("(?P", r"\k", r"\g")) or (part[:1] == "\\" and part[1:].isdigit()):
        return "A pattern cannot refer back to a group. Write the group out again."
    if "too large" in problem or problem == "invalid repetition size":
        return "The pattern is too large. Use smaller counts in {}, or narrower character classes."
    return f"The pattern is not valid ({cause}). Write it in RE2's syntax."


def find(text: Text, start: int, end: int, name: str, pattern: str) -> Iterator[Hit]:
    compiled, low, high = _compile(pattern), max(0, start - 1), end + 2 * LONGEST_MATCH
    # In a repr, the n of \n hides the start of a word. In `CORP\nina` it is a letter.
    # Each reading begins one character early, which ^ and \b must see.
    for reading in dict.fromkeys([text.written[low:high], text.plain[low:high]]):
        for first, last in _find(compiled, reading, start - low, end - low):
            # Only the rest of a line is so long. Whole, it would merge with the next block's,
            # and a scan of one range would have to read every block.
            for left, right in pairwise([*range(first, last, 4 * LONGEST_MATCH), last]):
                yield Hit(low + left, low + right, name, reading[left:right])


def _find(compiled: "re2._Regexp", text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    data = text.encode(errors="replace").translate(_BREAKS)
    first, last = (len(text[:place].encode(errors="replace")) for place in (start, end))
    position = done = 0
    for low, high in _spans(compiled, data, first, last):
        position, done = position + len(data[done:low].decode(errors="ignore")), low
        if length := len(data[low:high].decode(errors="ignore")):
            yield position, position + length


def _spans(compiled: "re2._Regexp", data: bytes, at: int, last: int) -> Iterator[tuple[int, int]]:
    """A search may read far past its match, as `a*b|a` does. So each gets only a window."""
    first = compiled.search(data, at)
    if first is None:
        return
    at, budget = first.start(), _BUDGET // max(20, compiled.programsize)
    while at < last:
        line_end = data.find(b"\n", at) % (len(data) + 1)
        stop = min(line_end, at + 2 * LONGEST_MATCH) if budget > 0 else line_end
        match = compiled.search(data, at, stop)
        if match is None or (stop < line_end and match.start() > at + LONGEST_MATCH):
            at = stop + 1 if stop == line_end else at + LONGEST_MATCH
            continue
        low, high = match.span()
        if low >= last:
            return
        if budget <= 0:
            high = line_end  # Too many to tell apart: mask more, never less.
        budget -= stop - high
        yield low, high
        at = max(high, low + 1)
