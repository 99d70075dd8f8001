"""Follows the controls that code prints for a terminal, and gives the text that they leave.

It differs from a terminal where one would lose data or garble it. A carriage return that does not
look like a redraw ends a line. A redraw replaces its whole line, so no half of a value is left
over. Clearing the screen erases nothing.
"""

import re
from enum import Enum, auto

# After this many redraws and moves, the rest of the text only loses its controls.
STEPS = 400_000
# An edit copies its line, so this many characters of the line count as a step.
_STEP_LENGTH = 2_000
# Of a line, this much is read to tell whether it is a progress bar.
_STATE_LENGTH = 500
# A move past the end of a line leaves at most this gap, so that a little text cannot grow large.
_GAP = 8

# grep and gcc follow each colour with an erase that has nothing to erase.
_COLOUR = re.compile(r"\x1b\[[0-9;:]*+m(?:\x1b\[K)?")
_INERT = re.compile(
    r"""\x1b (?! \[ [0-9]{0,4} [A-GK] | \[0?J )
        (?: \[ [0-?]*+ (?: [ -/]?[@-~] | \Z )
          | [\]PX^_] [^\x1b\n]*+ \x1b\\  # a title, a link's address or a picture
          | [()*+] [0-9A-Z] | [78=>c\\]
        )?""",
    re.VERBOSE,
)
_MOVE = r"\x1b\[([0-9]*)([A-GJK])"
_CONTROL = re.compile(rf"\r[^\r\n\x08\x1b]*|\x08\x08*|{_MOVE}")

_TQDM = re.compile(
    r""" \ \[ \d+:\d\d (?::\d\d)? (?:<[\d:?]+)? ,\ +[\d.?]++ [\w ]*+/\w+
         (?: [^\[\]] | \[[^\[\]]*\] )*+ \]""",
    re.VERBOSE,
)
_COUNT = re.compile(
    r"(?<![\d/.])(\d{1,12}+(?:\.\d++)?)(?: ?%|(?: ?/ ?| of | out of )(\d++)(?![/\d]))"
)
_BUSY = re.compile(
    r"""\W*+ (?: (?: (?:down|up)?load | process | train | read | writ | sav | work | wait | runn
                   | fetch | comput | calculat | scann | search | check | pars | convert | copy
                   | extract | evaluat | generat | analy[sz] | fitt | start | test ) (ing)
               | progress | processed | completed | epoch | step | iter(?:ation)? | batch
               | elapsed | remaining | eta ) (?: [ :.…] | \Z )
      | \ *[-|/\\\u2800-\u28ff]\ *\Z  # a spinner""",
    re.VERBOSE | re.IGNORECASE,
)
_BAR = re.compile(r"[\[|][#=>. -]{5,}+[\]|]|[━\u2588-\u2593]{3}")
_RECORD = re.compile(r"\t|;\S|,(?!\d{3}\b)\S")
_NO_LETTER = re.compile(r"[\W\d_]+")
_NO_WORD = re.compile(r"\W+")


class _Returns(Enum):
    """What is known of the carriage returns in the current line."""

    UNKNOWN = auto()
    # It began with one, as a progress bar does and a file does not.
    LEAD = auto()
    END_LINES = auto()


def without_colours(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    # Twice, since a CSV writer on Windows can end its lines with two.
    return text.replace("\r\n", "\n").replace("\r\n", "\n") if "\r" in text else text


def drawn(text: str) -> str:
    """It leaves no escape, backspace, bell or carriage return."""
    # A bell does nothing but end a title, which the other terminator does too.
    text = without_colours(text).replace("\a", "\x1b\\")
    if "\x1b" in text:
        text = _INERT.sub("", text)
    if not any(control in text for control in "\r\b\x1b"):
        return text
    screen, at, last_return = _Screen(), 0, text.rfind("\r")
    for control in _CONTROL.finditer(text):
        if screen.steps > STEPS:
            break
        start, end = control.span()
        if start > at:
            screen.write(text[at:start])
        at = end
        if text[start] == "\r":
            screen.go_back(text[start + 1 : end], text[end : end + 1], start == last_return)
        elif text[start] == "\b":
            screen.back_up(end - start)
        else:
            screen.move(control[2], int(control[1] or 0))
    screen.write(re.sub(_MOVE, "", text[at:]).replace("\b", "").replace("\r", "\n"))
    return screen.text()


class _Screen:
    def __init__(self) -> None:
        self.steps = 0
        self._lines = [""]
        self._row = self._column = self._bar_length = 0
        self._returns = _Returns.UNKNOWN
        # Code that moves the cursor means to draw, so its next return needs no guess.
        self._has_moved = False

    def text(self) -> str:
        while len(self._lines) > self._row + 1 and not self._lines[-1]:
            self._lines.pop()
        return "\n".join(self._lines)

    def write(self, text: str) -> None:
        first, *others = text.split("\n")
        self._put(first)
        if others:
            below = self._lines[self._row + 1 : self._row + 1 + len(others)]
            kept = [new or old for new, old in zip(others, below, strict=False)]
            self._lines[self._row + 1 : self._row + 1 + len(below)] = kept
            self._lines += others[len(below) :]
            self._row, self._column = self._row + len(others), len(others[-1])
            self._returns, self._has_moved = _Returns.UNKNOWN, False

    def go_back(self, state: str, following: str, is_last: bool) -> None:
        """A carriage return, then `state`, then the character `following`."""
        self.steps += 1
        old = self._lines[self._row]
        is_drawn = self._has_moved or following == "\x1b" or (following == "\n" and not state)
        if not old and self._returns is not _Returns.END_LINES:
            self._returns = _Returns.LEAD
        elif not (is_drawn or self._is_redrawn(old[:_STATE_LENGTH], state[:_STATE_LENGTH])):
            self._end_line()
        self._column, self._has_moved = 0, self._has_moved and not state
        if bar := _TQDM.search(state, 0, _STATE_LENGTH):
            # tqdm pads a bar to cover the last one, and the loop's own output starts right there.
            printed = state[bar.end() :].removeprefix(" " * (self._bar_length - bar.end()))
            self._returns, self._bar_length = _Returns.LEAD, bar.end()
            if not is_last and printed.strip()[:1] not in ("", ","):
                state, self._returns = printed, _Returns.END_LINES
        if self._lines[self._row] and following == "\n":
            state = state.rstrip(" ") or state
        self._put(state)
        if state.isspace() and self._returns is not _Returns.END_LINES:
            self._lines[self._row] = ""

    def back_up(self, count: int) -> None:
        self.steps += 1
        self._column = max(0, self._column - count)
        self._has_moved |= self._column == 0

    def move(self, code: str, count: int) -> None:
        line, by = self._lines[self._row], count or 1
        self.steps += 1 + len(line) // _STEP_LENGTH
        self._has_moved = True
        if code in "AFBE":
            row = self._row + (by if code in "BE" else -by)
            self._row = max(0, min(row, len(self._lines) - 1))
            self._column *= code in "AB"
        elif code in "CDG":
            self._column = max(
                0, {"C": self._column + by, "D": self._column - by}.get(code, by - 1)
            )
        elif count == 0:
            self._lines[self._row] = line[: self._column]
            if code == "J":
                del self._lines[self._row + 1 :]
        else:
            self._lines[self._row] = "" if count == 2 else line[self._column :]

    def _put(self, text: str) -> None:
        if not text:
            return
        line = self._lines[self._row]
        self.steps += len(line) // _STEP_LENGTH
        is_over_a_bar = self._has_moved and _TQDM.search(line, 0, _STATE_LENGTH)
        if self._column == 0 or is_over_a_bar or (self._has_moved and not line):
            self._lines[self._row], self._column = text, len(text)
        else:
            start = line[: self._column].ljust(min(self._column, len(line) + _GAP))
            self._column = len(start) + len(text)
            self._lines[self._row] = start + text + line[self._column :]

    def _end_line(self) -> None:
        old, returns = self._lines[self._row][:_STATE_LENGTH], self._returns
        is_progress = returns is not _Returns.END_LINES and (_BUSY.match(old) or _COUNT.search(old))
        self.write("\n")
        self._returns = _Returns.UNKNOWN if is_progress else _Returns.END_LINES

    def _is_redrawn(self, old: str, new: str) -> bool:
        if _TQDM.search(old):
            return True
        if self._returns is _Returns.END_LINES:
            # A bar can follow a file, a label or a cut, but it has to be plain to see.
            is_plain = _BAR.search(old) or (_BUSY.match(old) and _have_same_words(old, new))
            return bool(is_plain) and _counts_on(old, new)
        if self._returns is _Returns.LEAD:
            return not new or bool(_COUNT.search(old) or _BUSY.match(old)) or _are_alike(old, new)
        return _counts_on(old, new) or _stays_busy(old, new)


def _is_padded(old: str, new: str) -> bool:
    return new.endswith(" ") and len(new) >= len(old.rstrip())


def _are_alike(old: str, new: str) -> bool:
    if _RECORD.search(old):
        return new.isspace()
    return _is_padded(old, new) or old.split()[:1] == new.split()[:1] or _have_same_words(old, new)


def _have_same_words(old: str, new: str) -> bool:
    return _NO_LETTER.sub("", old) == _NO_LETTER.sub("", new)


def _counts_on(old: str, new: str) -> bool:
    """As `3/10` and `4/10` do, after the same words."""
    was, now = _COUNT.search(old), _COUNT.search(new)
    if not was or _RECORD.search(old):
        return False
    if not now:
        return new.isspace()
    labels = {_NO_WORD.sub("", each.string[: each.start()]) for each in (was, now)}
    return len(labels) == 1 and was[2] == now[2] and float(was[1]) <= float(now[1])


def _stays_busy(old: str, new: str) -> bool:
    if not (busy := _BUSY.match(old)):
        return False
    is_a_status = busy[1] and (new.startswith(busy[0]) or old.rstrip().endswith(("...", "…")))
    return bool(is_a_status) or new.isspace() or _have_same_words(old, new)
