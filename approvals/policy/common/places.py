"""What the text of a path says about where it leads."""

import posixpath
import re

from approvals.policy.patterns import DATA, NAME, OPAQUE
from mayrun._secrets import is_secret as is_secret_name
from sandbox.bootstrap import WORKSPACE

REMOTE = re.compile(rf"\s*([\w+.:{DATA}-]{{1,40}}://|/dev/(tcp|udp)/|\\\\\w)")
_OUTSIDE = re.compile(r"/|~|\.\.(/|$)|[A-Za-z]:[\\/]|\.\.\\|file:")
SCRATCH = re.compile(r"/tmp(/|$)")
# The image's own fonts, and those of other systems, for which matplotlib has stand-ins.
_FONTS = re.compile(
    r"/usr/share/fonts(/|$)|(?i:[a-z]:[\\/]+windows[\\/]+fonts[\\/]+|(/System)?/Library/Fonts/)"
    r"[\w /-]+\.(?i:tt[fc]|otf)$"
)
# Where hosted notebooks keep files, and what tutorials write. No image is expected to have them.
FROM_HABIT = re.compile(r"/(mnt/data|content|kaggle|path/to)(?=/|$)")
_ANY_HIDDEN_FILE = re.compile(rf"(^|/)\.[^/]{{0,3}}{NAME}")  # such as `.e*`


def is_outside(path: str, *, has_walls: bool) -> bool:
    return bool(_OUTSIDE.match(path)) and not (has_walls and SCRATCH.match(path))


def is_font(pattern: str) -> bool:
    is_plain = _FONTS.match(pattern) and ".." not in pattern
    return bool(is_plain) and DATA not in pattern and OPAQUE not in pattern


def is_secret(path: str) -> bool:
    end = path[-300:]
    return is_secret_name(end) or (NAME in end and _ANY_HIDDEN_FILE.search(end) is not None)


def is_elsewhere(pattern: str) -> bool:
    """Whether the current folder has no bearing on it."""
    return pattern.startswith(("~", "file:")) or REMOTE.match(pattern) is not None


def normalise(path: str) -> str:
    path = posixpath.normpath(path)
    return "." if path == WORKSPACE else path.removeprefix(WORKSPACE + "/")


def starts_unknown(path: str) -> bool:
    """Whether data alone decides the first part, which could then be `/`, `..` or a URL."""
    first = path.partition("/")[0]
    return DATA in first and not first.strip(DATA + ".")
